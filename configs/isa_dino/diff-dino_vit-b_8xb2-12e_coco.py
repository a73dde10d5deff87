_base_ = "./isa-dino_vit-b_8xb2-12e_coco.py"

# Softmax weights mean nothing to differential attention, and we have no others: see docs/detection.md.
model = dict(
    backbone=dict(attention="differential", init_cfg=dict(checkpoint="work_dirs/deit-base-differential/epoch_300.pth"))
)
