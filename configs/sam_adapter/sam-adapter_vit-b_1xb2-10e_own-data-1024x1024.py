# Not the paper's: the recipe of `sam-isa finetune`, for a few hundred images and little time.
_base_ = [
    "../_base_/models/sam-adapter_vit-b.py",
    "../_base_/datasets/masks_1024x1024.py",
    "../_base_/schedules/sam-adapter.py",
    "../_base_/seg_runtime.py",
]

model = dict(backbone=dict(adapter=dict(width=96, zero_start=True), train_norms=True))
optim_wrapper = dict(
    optimizer=dict(betas=(0.9, 0.98)),
    paramwise_cfg=dict(
        custom_keys={
            "backbone.adapter": dict(lr_mult=5),  # At 15 times the rate, training can collapse.
            "backbone.blocks": dict(lr_mult=40, decay_mult=0),  # Of the blocks, only the norms train.
            # These stand in for the prompts that SAM's decoder is used to, so they have the furthest to go.
            "decoder.iou_token": dict(lr_mult=20),
            "decoder.mask_tokens": dict(lr_mult=20),
            "decoder.no_mask_embed": dict(lr_mult=20),
        }
    ),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=True, convert_to_iter_based=True),
]
auto_scale_lr = dict(base_batch_size=2)
train_cfg = dict(max_epochs=10, val_interval=1)
default_hooks = dict(checkpoint=dict(max_keep_ckpts=1))

train_dataloader = dict(dataset=dict(holdout=dict(part="train", share=0.15, seed=0)))
val_dataloader = dict(dataset=dict(split="train", holdout=dict(part="val", share=0.15, seed=0)))
test_dataloader = val_dataloader
val_evaluator = [dict(type="ForegroundMetric")]
test_evaluator = val_evaluator
