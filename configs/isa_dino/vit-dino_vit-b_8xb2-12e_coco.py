_base_ = "./isa-dino_vit-b_8xb2-12e_coco.py"

model = dict(backbone=dict(attention="softmax"))
