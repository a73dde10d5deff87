# The protocol of the study isa-photographs: a pretrained ViT-S at 112 pixels, for 20 steps of 16.
_base_ = ["../_base_/models/isa-vit-small.py", "../_base_/cls_runtime.py"]

# tools/make_waterbirds.py writes a set for each seed. `draw` picks one.
data_root = __import__("os").environ.get("DATA_ROOT", "data") + "/cats-before-scenes"
draw = 0
folder = f"{data_root}/seed-{draw}"

weights = "hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
model = dict(
    backbone=dict(out_type="cls_token", positions="learned", init_cfg=dict(type="Pretrained", checkpoint=weights)),
    head=dict(num_classes=2),
)
data_preprocessor = dict(num_classes=2, mean=[127.5] * 3, std=[127.5] * 3, to_rgb=True)

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="RandomResizedCrop", scale=112, crop_ratio_range=(0.7, 1.0), backend="pillow"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="ResizeEdge", scale=128, backend="pillow", interpolation="bicubic"),
    dict(type="CenterCrop", crop_size=112),
    dict(type="PackInputs"),
]
train_dataloader = dict(
    batch_size=16,
    num_workers=0,
    collate_fn=dict(type="default_collate"),
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(type="Waterbirds", data_root=folder, split="train", pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=32,
    num_workers=0,
    collate_fn=dict(type="default_collate"),
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="Waterbirds", data_root=folder, split="test", pipeline=test_pipeline),
)
test_evaluator = dict(type="WaterbirdsMetric")
test_cfg = dict()

# The rates are constant: 5e-5, and 1e-3 for the new classifier.
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=5e-5, weight_decay=0.05),
    paramwise_cfg=dict(flat_decay_mult=0, custom_keys={"head.": dict(lr_mult=20)}),
)
train_cfg = dict(by_epoch=False, max_iters=20)
default_hooks = dict(
    logger=dict(interval=10, log_metric_by_epoch=False),
    checkpoint=dict(by_epoch=False, interval=1000, save_optimizer=False),
)
log_processor = dict(window_size=10, by_epoch=False)
