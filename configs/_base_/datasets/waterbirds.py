_base_ = "imagenet.py"

data_root = __import__("os").environ.get("DATA_ROOT", "data") + "/waterbird_complete95_forest2water2"
data_preprocessor = dict(num_classes=2)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    # Mild, so that the crop keeps the bird: without it only the background could predict the label.
    dict(type="RandomResizedCrop", scale=224, crop_ratio_range=(0.7, 1.0), backend="pillow"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackInputs"),
]
train_dataloader = dict(batch_size=64, dataset=dict(type="Waterbirds", data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(type="Waterbirds", data_root=data_root, split="val"))
test_dataloader = dict(dataset=dict(type="Waterbirds", data_root=data_root, split="test"))
val_evaluator = dict(type="WaterbirdsMetric")
test_evaluator = val_evaluator
