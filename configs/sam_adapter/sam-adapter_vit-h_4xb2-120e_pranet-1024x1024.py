_base_ = "./sam-adapter_vit-b_4xb2-120e_pranet-1024x1024.py"

sam_base = "hf://facebook/sam-vit-huge"
model = dict(backbone=dict(arch="huge", base=sam_base, with_cp=True), decode_head=dict(base=sam_base))
