_base_ = ["../_base_/models/isa-vit-small.py", "../_base_/schedules/vit_fine-tuning.py", "../_base_/cls_runtime.py"]

# This holds a folder for each class, or train/, val/ and test/ with such folders. Nothing else need be set.
data_root = "data/my-classes"
data_options = dict(group=None, channels=None)
input_size = 224

weights = "hf://timm/vit_small_patch16_224.augreg_in21k_ft_in1k"
model = dict(
    backbone=dict(out_type="cls_token", positions="learned", init_cfg=dict(type="Pretrained", checkpoint=weights)),
    head=dict(num_classes=None),  # The data or a checkpoint gives the number.
)
# These weights expect inputs from −1 to 1.
data_preprocessor = dict(mean=[127.5] * 3, std=[127.5] * 3, to_rgb=True)

# The whole image is stretched, since what decides its class may lie at its edge. It is never mirrored, since a
# folder's name doesn't say whether that would change its class.
stretch = dict(type="Resize", scale=input_size, backend="pillow", interpolation="bicubic")
train_pipeline = [
    dict(type="LoadImageFromFile"),
    stretch,
    dict(type="RandomResizedCrop", scale=input_size, crop_ratio_range=(0.7, 1.0), backend="pillow"),
    dict(type="PackInputs"),
]
test_pipeline = [dict(type="LoadImageFromFile"), stretch, dict(type="PackInputs")]

dataset = dict(type="ClassFolderDataset", data_root=data_root, options=data_options)
loader = dict(batch_size=16, num_workers=2, collate_fn=dict(type="default_collate"))
train_dataloader = dict(
    **loader,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**dataset, split="train", pipeline=train_pipeline),
)
in_order = dict(type="DefaultSampler", shuffle=False)
val_dataloader = dict(**loader, sampler=in_order, dataset=dict(**dataset, split="val", pipeline=test_pipeline))
test_dataloader = dict(**loader, sampler=in_order, dataset=dict(**dataset, split="test", pipeline=test_pipeline))
val_evaluator = test_evaluator = dict(type="ClassAccuracy")
val_cfg = test_cfg = dict()

# A small set has few steps, in which the new classifier must get further than the backbone.
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"head.": dict(lr_mult=10)}))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, end=5, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False),
]
train_cfg = dict(max_epochs=5)
auto_scale_lr = dict(base_batch_size=16)
default_hooks = dict(logger=dict(interval=10), checkpoint=dict(max_keep_ckpts=1))
log_processor = dict(window_size=10)
