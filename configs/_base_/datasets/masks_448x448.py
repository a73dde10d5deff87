_base_ = "./masks_1024x1024.py"

input_size = (448, 448)

stretch = dict(type="Stretch", size=input_size)
train_pipeline = [
    dict(type="Remember", transforms=[dict(type="ReadImage"), dict(type="ReadMask"), stretch]),
    dict(type="RandomView", size=input_size),
    dict(type="Relight"),
    dict(type="PackSegInputs"),
]
test_pipeline = [dict(type="ReadImage"), stretch, dict(type="ReadMask"), dict(type="PackSegInputs")]
tta_pipeline = [dict(type="ReadImage"), stretch, _base_.tta_pipeline[-1]]

train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
