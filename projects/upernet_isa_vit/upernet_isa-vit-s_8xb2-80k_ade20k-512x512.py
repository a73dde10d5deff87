_base_ = __import__("sam_isa_plugins").stock_recipe("mmseg::vit/vit_vit-b16_mln_upernet_8xb2-80k_ade20k-512x512.py")
custom_imports = dict(imports=["sam_isa_plugins.seg"])
runner_type = "GuardedRunner"

weights = dict(type="Pretrained", checkpoint="hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k")
model = dict(
    pretrained=None,
    data_preprocessor=dict(mean=[127.5] * 3, std=[127.5] * 3),  # What these weights were trained with.
    backbone=dict(_delete_=True, type="ISAViT", arch="small", out_type="featmap", img_size=512, init_cfg=weights),
    neck=dict(_delete_=True, type="SimpleFeaturePyramid", in_channels=384, out_channels=384, strides=(4, 8, 16, 32)),
    decode_head=dict(in_channels=[384] * 4),
    auxiliary_head=dict(in_channels=384, in_index=2),
)
# The recipe has AdamW already, with no decay of positions.
optim_wrapper = dict(
    constructor="ViTLayerDecayConstructor", paramwise_cfg=dict(layer_decay_rate=0.9, norm_decay_mult=0)
)
