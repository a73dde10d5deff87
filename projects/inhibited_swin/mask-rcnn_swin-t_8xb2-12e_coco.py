_base_ = __import__("sam_isa_plugins").stock_recipe("mmdet::swin/mask-rcnn_swin-t-p4-w7_fpn_1x_coco.py")
custom_imports = dict(imports=["sam_isa_plugins.det"])
runner_type = "GuardedRunner"

val_evaluator = test_evaluator = [_base_.val_evaluator, dict(type="AoDOMetric")]
