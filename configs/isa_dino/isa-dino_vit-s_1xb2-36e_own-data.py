_base_ = ["../_base_/models/isa-dino_vit-s.py", "../_base_/schedules/dino_12e.py", "../_base_/default_runtime.py"]
default_scope = "mmdet"
custom_imports = dict(imports=["sam_isa_plugins.det"])

# This holds images with boxes or shapes in COCO, YOLO, VOC XML or LabelMe files. Nothing else need be set.
data_root = "data/my-boxes"
data_options = dict(group=None, channels=None, skip_unlabelled=None, skip_unused_labels=None)
input_size = 512

# The transformer starts from random weights, so a set that is smaller than COCO gets a smaller one.
feed_forward = dict(ffn_cfg=dict(feedforward_channels=1024))
model = dict(
    num_queries=300,
    encoder=dict(num_layers=3, layer_cfg=feed_forward),
    decoder=dict(num_layers=3, layer_cfg=feed_forward),
    bbox_head=dict(num_classes=1),  # The data or a checkpoint replaces this.
)

# Every image gets one size, so an exported file computes exactly what was trained.
stretch = dict(type="Resize", scale=(input_size, input_size), keep_ratio=False)
crop = dict(type="RandomCrop", crop_type="relative_range", crop_size=(0.6, 0.6), allow_negative_crop=True)
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomFlip", prob=0.5),  # It is left out where a class keeps to one side.
    dict(type="RandomChoice", transforms=[[stretch], [crop, stretch]]),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    stretch,
    dict(type="LoadAnnotations"),
    dict(type="PackDetInputs", meta_keys=("img_path", "ori_shape", "img_shape", "scale_factor")),
]

dataset = dict(type="BoxDataset", data_root=data_root, options=data_options)
loader = dict(batch_size=2, num_workers=2)
train_dataloader = dict(
    **loader,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**dataset, split="train", pipeline=train_pipeline),
)
in_order = dict(type="DefaultSampler", shuffle=False)
val_dataloader = dict(**loader, sampler=in_order, dataset=dict(**dataset, split="val", pipeline=test_pipeline))
test_dataloader = dict(**loader, sampler=in_order, dataset=dict(**dataset, split="test", pipeline=test_pipeline))
val_evaluator = test_evaluator = [dict(type="BoxMetric"), dict(type="AoDOMetric")]
tta_model = dict(type="MirroredBoxesTTAModel")

optim_wrapper = dict(optimizer=dict(lr=2e-4))
param_scheduler = [dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False)]
train_cfg = dict(max_epochs=36)
auto_scale_lr = dict(base_batch_size=2)
default_hooks = dict(
    logger=dict(interval=10), checkpoint=dict(max_keep_ckpts=1), visualization=dict(type="DetVisualizationHook")
)
visualizer = dict(type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")])
log_processor = dict(window_size=10)
