# SAM-Adapter's table for polyps, with each part of the adapter left out in turn. docs/papers.md has the downloads.
title: SAM-Adapter on polyps
precision: auto
variants:
  SAM-Adapter: {}
  patch embedding alone: {model.backbone.adapter.guides: [{type: PatchEmbeddingGuide}]}
  high frequencies alone: {model.backbone.adapter.guides: [{type: HighFrequencyGuide}]}
  decoder only: {model.backbone.adapter.guides: []}
  SAM with a box around the image: {train: false, model.type: PromptedSAM}
  SAM with the true box: {train: false, model.type: PromptedSAM, model.prompt: object}
baseline: decoder only
seeds: [0, 1, 2]
stages:
  kvasir:
    config: sam-adapter_vit-h_4xb2-120e_kvasir-1024x1024
    validate: false
tables:
  Kvasir-SEG:
    Dice by the authors' protocol: kvasir/authors/Dice
    IoU by the authors' protocol: kvasir/authors/IoU
    Dice@0.5: kvasir/Dice@0.5
    IoU@0.5: kvasir/IoU@0.5
  Cost:
    parameters: kvasir/parameters
    trained: kvasir/trained_parameters
    FLOPs: kvasir/FLOPs
published:
  source: Chen et al. (arXiv:2304.09148), on a split that need not be ours
  SAM-Adapter, ViT-H: {kvasir/authors/Dice: 0.850, kvasir/authors/IoU: 0.776}
