_base_ = "../../configs/sam_adapter/sam-adapter_vit-b_4xb2-20e_camouflage-1024x1024.py"

model = dict(backbone=dict(attention="inhibited"))
