_base_ = "./sam-adapter_vit-b_4xb2-90e_istd-1024x1024.py"

train_dataloader = dict(dataset=dict(sets=["SBU-shadow"]))
val_dataloader = dict(dataset=dict(sets=["SBU-shadow"]))
test_dataloader = val_dataloader
