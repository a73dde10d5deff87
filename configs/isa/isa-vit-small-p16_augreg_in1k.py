_base_ = [
    "../_base_/models/isa-vit-small.py",
    "../_base_/datasets/imagenet.py",
    "../_base_/schedules/vit_fine-tuning.py",
    "../_base_/cls_runtime.py",
]

# A plain ViT's weights with inhibition switched on. It can be tested as it is, or fine-tuned.
weights = "hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
model = dict(
    backbone=dict(out_type="cls_token", positions="learned", init_cfg=dict(type="Pretrained", checkpoint=weights)),
    head=dict(init_cfg=dict(type="Pretrained", checkpoint=weights)),
)

# These weights expect inputs from −1 to 1.
data_preprocessor = dict(mean=[127.5] * 3, std=[127.5] * 3)
auto_scale_lr = dict(base_batch_size=1024)
