# A small ISA-ViT learns a few ImageNet images by heart, from random weights:
#   sam-isa train benchmarks/isa_fit_from_scratch.py --cfg-options data_root=FOLDER_WITH_VAL
_base_ = "../configs/isa/isa-vit-small-p16_8xb128-300e_in1k.py"

model = dict(
    backbone=dict(arch=dict(_delete_=True, width=64, depth=3, heads=2), patch_size=8),
    head=dict(in_channels=64, loss=dict(use_soft=False)),
    train_cfg=None,
)
pipeline = [dict(type="LoadImageFromFile"), dict(type="Resize", scale=(48, 48)), dict(type="PackInputs")]
train_dataloader = dict(batch_size=16, num_workers=0, dataset=dict(split="val", pipeline=pipeline))
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=pipeline))

optim_wrapper = dict(optimizer=dict(lr=3e-3))
_base_.param_scheduler[0].end = 20
train_cfg = dict(max_epochs=50, val_interval=10)
default_hooks = dict(checkpoint=dict(interval=50))
