# ViT-, DIFF- and ISA-DINO on COCO. Each rule pretrains its own backbone, since softmax weights mean nothing to
# differential attention. With `--skip imagenet DIFF-DINO`, the other two start from the published DeiT-S.
title: ViT-, DIFF- and ISA-DINO on COCO
precision: auto
variants:
  ViT-DINO: {model.backbone.attention: softmax}
  DIFF-DINO: {model.backbone.attention: differential}
  ISA-DINO: {}
baseline: ViT-DINO
seeds: [0, 1, 2]
stages:
  imagenet:
    config: isa-deit-small-p16_8xb128-300e_in1k
  coco:
    config: isa-dino_vit-s_8xb2-12e_coco
    from: imagenet
    into: model.backbone.init_cfg.checkpoint
    validate: false
tables:
  COCO val2017:
    AP: coco/bbox_mAP
    AP50: coco/bbox_mAP_50
    AP75: coco/bbox_mAP_75
    AP small: coco/bbox_mAP_s
    AP medium: coco/bbox_mAP_m
    AP large: coco/bbox_mAP_l
  Attention and cost:
    AoDO: coco/focus/AoDO
    AoDO by chance: coco/focus/chance
    backbone's ImageNet top-1: imagenet/accuracy/top1
    parameters: coco/parameters
    FLOPs: coco/FLOPs
