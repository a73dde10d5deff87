_base_ = [
    "../_base_/models/sam-adapter_vit-b.py",
    "../_base_/datasets/masks_1024x1024.py",
    "../_base_/schedules/sam-adapter.py",
    "../_base_/seg_runtime.py",
]

# Kvasir-SEG has no split. Ours is 880 to 120: the 120 with the lowest SHA-256 of "0:STEM" are held out.
train_dataloader = dict(dataset=dict(sets=["Kvasir-SEG"], holdout=dict(part="train", share=0.12, seed=0)))
val_dataloader = dict(dataset=dict(sets=["Kvasir-SEG"], holdout=dict(part="val", share=0.12, seed=0)))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=120)
