data_root = __import__("os").environ.get("DATA_ROOT", "data") + "/imagenet"
data_preprocessor = dict(num_classes=1000, mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True)

# big_vision's RandAugment at level 10, in which every drawn operation is applied. mmpretrain's "timm_increasing" at
# that level posterizes to 0 bits and solarizes every pixel.
grey = (128, 128, 128)  # One number would fill a rotation's corners in the blue channel only.
stronger = dict(magnitude=0.9, random_negative_prob=0)
operations = [
    dict(type="AutoContrast"),
    dict(type="Equalize"),
    dict(type="Invert"),
    dict(type="Posterize", bits=4),
    dict(type="Solarize", thr=256),  # which changes nothing, as in the source
    dict(type="SolarizeAdd", magnitude=110),
    dict(type="ColorTransform", **stronger),
    dict(type="Contrast", **stronger),
    dict(type="Brightness", **stronger),
    dict(type="Sharpness", **stronger),
    dict(type="Rotate", angle=30),
    dict(type="Shear", magnitude=0.3, direction="horizontal"),
    dict(type="Shear", magnitude=0.3, direction="vertical"),
    dict(type="Translate", magnitude=100 / 224, direction="horizontal"),
    dict(type="Translate", magnitude=100 / 224, direction="vertical"),
    dict(type="Cutout", shape=80),
]
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="RandomResizedCrop", scale=224, crop_ratio_range=(0.05, 1.0), backend="pillow"),
    dict(type="RandomFlip", prob=0.5),
    dict(
        type="RandAugment",
        policies=operations,
        num_policies=2,
        magnitude_level=10,
        hparams=dict(prob=1.0, pad_val=grey, interpolation="nearest"),
    ),
    dict(type="PackInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="ResizeEdge", scale=256, backend="pillow", interpolation="bicubic"),
    dict(type="CenterCrop", crop_size=224),
    dict(type="PackInputs"),
]

train_dataloader = dict(
    batch_size=128,
    num_workers=8,
    collate_fn=dict(type="default_collate"),
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="ImageNet1k", data_root=data_root, split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=64,
    num_workers=4,
    collate_fn=dict(type="default_collate"),
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="ImageNet1k", data_root=data_root, pipeline=test_pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="AccuracyAndLoss")
test_evaluator = val_evaluator
val_cfg = dict()
test_cfg = dict()
