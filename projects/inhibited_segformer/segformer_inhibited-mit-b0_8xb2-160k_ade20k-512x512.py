_base_ = "mmseg::segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py"
custom_imports = dict(imports=["sam_isa_plugins.seg"])

model = dict(backbone=dict(_delete_=True, type="inhibited", backbone=_base_.model.backbone))
