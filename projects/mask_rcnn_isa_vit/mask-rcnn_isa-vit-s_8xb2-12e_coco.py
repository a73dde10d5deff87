_base_ = __import__("sam_isa_plugins").stock_recipe("mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py")
custom_imports = dict(imports=["sam_isa_plugins.det"])
runner_type = "GuardedRunner"

weights = dict(type="Pretrained", checkpoint="hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k")
model = dict(
    data_preprocessor=dict(mean=[127.5] * 3, std=[127.5] * 3),  # What these weights were trained with.
    backbone=dict(_delete_=True, type="ISAViT", arch="small", out_type="featmap", window_size=14, init_cfg=weights),
    neck=dict(_delete_=True, type="SimpleFeaturePyramid", in_channels=384, strides=(4, 8, 16, 32, 64)),
)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=1e-4, weight_decay=0.05),
    constructor="ViTLayerDecayConstructor",
    paramwise_cfg=dict(layer_decay_rate=0.8, norm_decay_mult=0, custom_keys={"pos_embed": dict(decay_mult=0)}),
)
val_evaluator = test_evaluator = [_base_.val_evaluator, dict(type="AoDOMetric")]
