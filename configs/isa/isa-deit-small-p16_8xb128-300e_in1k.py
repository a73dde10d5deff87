_base_ = ["../_base_/models/isa-vit-small.py", "../_base_/datasets/imagenet.py", "../_base_/cls_runtime.py"]

# mmpretrain's recipe for DeiT-S: a class token, learned positions, and stronger regularisation.
model = dict(
    backbone=dict(out_type="cls_token", positions="learned"),
    head=dict(loss=dict(type="LabelSmoothLoss", label_smooth_val=0.1, mode="original")),
    train_cfg=dict(augments=[dict(type="Mixup", alpha=0.8), dict(type="CutMix", alpha=1.0)]),
)

bgr_mean, bgr_std = _base_.data_preprocessor.mean[::-1], _base_.data_preprocessor.std[::-1]
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="RandomResizedCrop", scale=224, backend="pillow", interpolation="bicubic"),
    dict(type="RandomFlip", prob=0.5),
    dict(
        type="RandAugment",
        policies="timm_increasing",
        num_policies=2,
        magnitude_level=9,
        magnitude_std=0.5,
        total_level=10,
        hparams=dict(pad_val=[round(value) for value in bgr_mean], interpolation="bicubic"),
    ),
    dict(
        type="RandomErasing",
        erase_prob=0.25,
        mode="rand",
        max_area_ratio=1 / 3,
        fill_color=bgr_mean,
        fill_std=bgr_std,
    ),
    dict(type="PackInputs"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))

optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.05),
    paramwise_cfg=dict(
        flat_decay_mult=0, custom_keys={".cls_token": dict(decay_mult=0), ".pos_embed": dict(decay_mult=0)}
    ),
    clip_grad=dict(max_norm=5),
)
epochs = 300
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-3, end=20, convert_to_iter_based=True),
    dict(type="CosineAnnealingLR", eta_min=1e-5, begin=20, end=epochs),
]
train_cfg = dict(by_epoch=True, max_epochs=epochs)
auto_scale_lr = dict(base_batch_size=1024)
