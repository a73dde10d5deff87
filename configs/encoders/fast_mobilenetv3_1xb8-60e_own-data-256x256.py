# The recipe of `sam-isa finetune --model fast`, which fits the sizes and the schedule to the data.
_base_ = "./lora_dinov2-b_1xb8-20e_own-data-448x448.py"

input_size = (256, 256)

model = dict(
    backbone=dict(
        _delete_=True,
        type="ConvEncoder",
        arch="mobilenetv3_large_100.ra_in1k",
        base="hf://timm/mobilenetv3_large_100.ra_in1k",
        with_image=True,
    ),
    decode_head=dict(in_channels=[16, 24, 40, 112, 960], decoder="light", widths=(16, 24, 32, 64, 96)),
)
optim_wrapper = dict(
    optimizer=dict(lr=6e-3),
    paramwise_cfg=dict(_delete_=True, custom_keys={"backbone": dict(lr_mult=0.17, orthogonal=False)}),
)
train_cfg = dict(max_epochs=60, val_interval=15)

stretch = dict(type="Stretch", size=input_size)
train_pipeline = [
    dict(type="Remember", transforms=[dict(type="ReadImage"), dict(type="ReadMask"), stretch]),
    dict(type="RandomView", size=input_size),
    dict(type="Relight"),
    dict(type="PackView"),
]
test_pipeline = [dict(type="ReadImage"), stretch, dict(type="ReadMask"), dict(type="PackSegInputs")]
tta_pipeline = [dict(type="ReadImage"), stretch, _base_.tta_pipeline[-1]]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
