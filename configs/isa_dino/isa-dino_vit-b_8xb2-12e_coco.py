_base_ = "./isa-dino_vit-s_8xb2-12e_coco.py"

model = dict(
    backbone=dict(arch="base", init_cfg=dict(checkpoint="hf://timm/deit_base_patch16_224.fb_in1k")),
    neck=dict(in_channels=768),
)
