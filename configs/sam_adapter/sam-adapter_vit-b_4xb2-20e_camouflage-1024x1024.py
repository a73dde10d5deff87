_base_ = [
    "../_base_/models/sam-adapter_vit-b.py",
    "../_base_/datasets/masks_1024x1024.py",
    "../_base_/schedules/sam-adapter.py",
    "../_base_/seg_runtime.py",
]

train_dataloader = dict(dataset=dict(sets=["COD10K-v3", "CAMO"]))
val_dataloader = dict(dataset=dict(sets=["CHAMELEON", "CAMO", "COD10K-v3"]))  # "NC4K" may be added.
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=20)
