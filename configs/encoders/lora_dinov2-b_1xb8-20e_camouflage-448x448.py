_base_ = [
    "../_base_/models/lora_dinov2-b.py",
    "../_base_/datasets/masks_448x448.py",
    "../_base_/schedules/lora.py",
    "../_base_/seg_runtime.py",
]

train_dataloader = dict(dataset=dict(sets=["COD10K-v3", "CAMO"]))
val_dataloader = dict(dataset=dict(sets=["CHAMELEON", "CAMO", "COD10K-v3"]))
test_dataloader = val_dataloader
