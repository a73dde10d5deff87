_base_ = "isa-vit-small-p16_augreg_in1k.py"

model = dict(backbone=dict(attention="softmax"))
