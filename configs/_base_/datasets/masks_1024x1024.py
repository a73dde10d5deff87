# What all sets of masks share. A config adds `sets`: their folders below data_root.
# mmengine's own syntax for the environment breaks on a backslash, as in D:\data.
data_root = __import__("os").environ.get("DATA_ROOT", "data")
input_size = 1024

train_pipeline = [
    dict(type="ReadImage"),
    dict(type="ReadMask"),
    dict(type="Stretch", size=input_size),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSegInputs"),
]
# The mask is read last, so that it keeps the image's own size.
test_pipeline = [
    dict(type="ReadImage"),
    dict(type="Stretch", size=input_size),
    dict(type="ReadMask"),
    dict(type="PackSegInputs"),
]
tta_model = dict(type="MeanProbabilityTTAModel")
tta_pipeline = [
    dict(type="ReadImage"),
    dict(type="Stretch", size=input_size),
    dict(
        type="TestTimeAug",
        transforms=[
            [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)],
            [dict(type="ReadMask")],
            [dict(type="PackSegInputs")],
        ],
    ),
]

train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="MaskDataset", data_root=data_root, split="train", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="MaskDataset", data_root=data_root, split="test", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader

val_evaluator = [dict(type="ForegroundMetric", protocol="field"), dict(type="ForegroundMetric", protocol="authors")]
test_evaluator = val_evaluator
