_base_ = [
    "../_base_/models/isa-vit-small.py",
    "../_base_/datasets/waterbirds.py",
    "../_base_/schedules/vit_fine-tuning.py",
    "../_base_/cls_runtime.py",
]

imagenet_run = "work_dirs/isa-vit-small-p16_8xb128-300e_in1k/epoch_300.pth"
model = dict(backbone=dict(init_cfg=dict(type="Pretrained", checkpoint=imagenet_run)), head=dict(num_classes=2))
auto_scale_lr = dict(base_batch_size=64)
