# The recipe of `sam-isa finetune`, which fits the sizes and the schedule to the data.
_base_ = [
    "../_base_/models/lora_dinov2-b.py",
    "../_base_/datasets/masks_448x448.py",
    "../_base_/schedules/lora.py",
    "../_base_/seg_runtime.py",
]

train_cfg = dict(val_interval=1)
default_hooks = dict(checkpoint=dict(max_keep_ckpts=1))

train_dataloader = dict(dataset=dict(holdout=dict(part="train", share=0.15, seed=0)))
val_dataloader = dict(dataset=dict(split="train", holdout=dict(part="val", share=0.15, seed=0)))
test_dataloader = val_dataloader
val_evaluator = [dict(type="ForegroundMetric")]
test_evaluator = val_evaluator
