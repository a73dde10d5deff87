_base_ = [
    "../_base_/models/sam-adapter_vit-b.py",
    "../_base_/datasets/masks_1024x1024.py",
    "../_base_/schedules/sam-adapter.py",
    "../_base_/seg_runtime.py",
]

train_dataloader = dict(dataset=dict(sets=["PraNet/TrainDataset"]))
val_dataloader = dict(
    dataset=dict(
        sets=[
            "PraNet/TestDataset/Kvasir",
            "PraNet/TestDataset/CVC-ClinicDB",
            "PraNet/TestDataset/CVC-ColonDB",
            "PraNet/TestDataset/CVC-300",
            "PraNet/TestDataset/ETIS-LaribPolypDB",
        ]
    )
)
test_dataloader = val_dataloader
train_cfg = dict(max_epochs=120)
