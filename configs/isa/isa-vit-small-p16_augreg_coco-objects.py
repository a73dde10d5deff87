_base_ = "isa-vit-small-p16_augreg_in1k.py"

data_root = __import__("os").environ.get("DATA_ROOT", "data") + "/coco"
test_dataloader = dict(dataset=dict(type="CocoObjects", data_root=data_root))
test_evaluator = dict(type="AoOMetric")

# For testing only.
train_cfg = train_dataloader = optim_wrapper = param_scheduler = None
val_cfg = val_dataloader = val_evaluator = None
