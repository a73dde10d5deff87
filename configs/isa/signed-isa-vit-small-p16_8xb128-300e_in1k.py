_base_ = "isa-vit-small-p16_8xb128-300e_in1k.py"

model = dict(backbone=dict(attention=dict(_delete_=True, rule="inhibited", rectify=False)))
