_base_ = "isa-vit-small-p16_1xb64-10e_waterbirds.py"

imagenet_run = "work_dirs/signed-isa-vit-small-p16_8xb128-300e_in1k/epoch_300.pth"
model = dict(
    backbone=dict(
        attention=dict(_delete_=True, rule="inhibited", rectify=False), init_cfg=dict(checkpoint=imagenet_run)
    )
)
