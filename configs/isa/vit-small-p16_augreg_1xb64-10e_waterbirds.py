_base_ = "isa-vit-small-p16_augreg_1xb64-10e_waterbirds.py"

model = dict(backbone=dict(attention="softmax"))
