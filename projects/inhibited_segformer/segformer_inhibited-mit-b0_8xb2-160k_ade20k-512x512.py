_base_ = __import__("sam_isa_plugins").stock_recipe("mmseg::segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py")
custom_imports = dict(imports=["sam_isa_plugins.seg"])
runner_type = "GuardedRunner"

model = dict(backbone=dict(_delete_=True, type="inhibited", backbone=_base_.model.backbone))
