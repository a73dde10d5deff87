# The ISA paper's tables for DeiT-S. The rule and the recipes are ours. docs/papers.md has the downloads.
title: Inhibited Self-Attention in DeiT-S
precision: auto
variants:
  DeiT: {model.backbone.attention: softmax}
  ISA-DeiT: {}
  signed ISA-DeiT: {model.backbone.attention: {_delete_: true, rule: inhibited, rectify: false}}
baseline: DeiT
seeds: [0, 1, 2]
stages:
  imagenet:
    config: isa-deit-small-p16_8xb128-300e_in1k
    tests:
      imagenet_w:
        test_evaluator.type: WatermarkMetric
        test_dataloader.dataset.type: ImageNetW
      imagenet_r:
        test_evaluator.type: ImageNetRMetric
        test_dataloader.dataset.type: ImageNetR
        test_dataloader.dataset.data_root: ${DATA_ROOT}/imagenet-r
      imagenet_c:
        test_evaluator.type: CorruptionMetric
        test_dataloader.dataset.type: ImageNetC
        test_dataloader.dataset.data_root: ${DATA_ROOT}/imagenet-c
      imagenet_c_bar:
        test_evaluator.type: CorruptionMetric
        test_dataloader.dataset.type: ImageNetCBar
        test_dataloader.dataset.data_root: ${DATA_ROOT}/imagenet-c-bar
      imagenet_s:
        test_evaluator.type: AoOMetric
        test_dataloader.dataset.type: ImageNetS
        test_dataloader.dataset.data_root: ${DATA_ROOT}/ImageNetS919
      imagenet_seg:
        test_evaluator.type: AoOMetric
        test_dataloader.dataset.type: ImageNetSegmentation
        test_dataloader.dataset.data_root: ${DATA_ROOT}/imagenet-seg
      coco_objects:
        test_evaluator.type: AoOMetric
        test_dataloader.dataset.type: CocoObjects
        test_dataloader.dataset.data_root: ${DATA_ROOT}/coco
  waterbirds:
    config: isa-vit-small-p16_1xb64-10e_waterbirds
    options: {model.backbone.out_type: cls_token, model.backbone.positions: learned}
    from: imagenet
    into: model.backbone.init_cfg.checkpoint
    validate: false
    gpus: 1
tables:
  ImageNet:
    top-1: imagenet/accuracy/top1
    cross-entropy: imagenet/accuracy/cross_entropy
    parameters: imagenet/parameters
    FLOPs: imagenet/FLOPs
  Robustness:
    IN-W gap: imagenet_w/gap
    carton gap: imagenet_w/carton_gap
    IN-R top-1: imagenet_r/top1
    IN-C mCE: imagenet_c/corruption/mCE
    IN-C-bar error: imagenet_c_bar/corruption/mean_error
  Waterbirds:
    top-1: waterbirds/top1
    group 0: waterbirds/group0
    group 1: waterbirds/group1
    group 2: waterbirds/group2
    group 3: waterbirds/group3
    worst group: waterbirds/worst_group
  Attention on objects:
    ImageNet-S AoO: imagenet_s/focus/AoO
    ImageNet-S chance: imagenet_s/focus/chance
    pointing game: imagenet_s/focus/pointing_game
    COCO AoO: coco_objects/focus/AoO
    COCO chance: coco_objects/focus/chance
  ImageNet-Segmentation:
    pixel accuracy: imagenet_seg/focus/pixel_accuracy
    mIoU: imagenet_seg/focus/mIoU
    mAP: imagenet_seg/focus/mAP
published:
  source: van der Wal, Strisciuglio and Azzopardi (arXiv:2607.12881)
  DeiT-S: {imagenet/accuracy/top1: 79.9}
  ISA-DeiT-S: {imagenet/accuracy/top1: 80.1}
