_base_ = ["../_base_/models/isa-vit-small.py", "../_base_/datasets/imagenet.py", "../_base_/cls_runtime.py"]

# The recipe of "Better plain ViT baselines" (arXiv:2205.01580).
model = dict(
    backbone=dict(init_cfg=dict(type="Xavier", layer="Linear", distribution="uniform")),
    head=dict(loss=dict(type="CrossEntropyLoss", use_soft=True)),
    train_cfg=dict(augments=dict(type="Mixup", alpha=0.2)),
)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.1),
    paramwise_cfg=dict(flat_decay_mult=0),
    clip_grad=dict(max_norm=1),
)
# The two multiply, and the cosine spans however many epochs are run.
param_scheduler = [
    dict(type="LinearLR", start_factor=1e-4, end=10_000, by_epoch=False),
    dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False),
]
train_cfg = dict(by_epoch=True, max_epochs=300)
auto_scale_lr = dict(base_batch_size=1024)
