_base_ = "./mask-rcnn_swin-t_8xb2-12e_coco.py"

model = dict(backbone=dict(_delete_=True, type="inhibited", backbone=_base_.model.backbone))
