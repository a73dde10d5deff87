_base_ = [
    "../_base_/models/sam-adapter_vit-b.py",
    "../_base_/datasets/masks_1024x1024.py",
    "../_base_/schedules/sam-adapter.py",
    "../_base_/seg_runtime.py",
]

model = dict(decode_head=dict(loss_decode=[dict(type="BalancedBCELoss")]))
train_dataloader = dict(dataset=dict(sets=["SBU-shadow"]))
val_dataloader = dict(dataset=dict(sets=["SBU-shadow"]))
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=90)
