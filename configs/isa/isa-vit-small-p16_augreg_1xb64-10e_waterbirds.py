_base_ = "isa-vit-small-p16_1xb64-10e_waterbirds.py"

weights = "hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
model = dict(backbone=dict(out_type="cls_token", positions="learned", init_cfg=dict(checkpoint=weights)))

# These weights expect inputs from −1 to 1.
data_preprocessor = dict(mean=[127.5] * 3, std=[127.5] * 3)
