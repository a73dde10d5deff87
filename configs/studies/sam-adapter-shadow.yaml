# SAM-Adapter's table for shadows, with each part of the adapter left out in turn. docs/papers.md has the downloads.
title: SAM-Adapter on shadows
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
  istd:
    config: sam-adapter_vit-h_4xb2-90e_istd-1024x1024
    validate: false
tables:
  ISTD:
    BER by the authors' protocol: istd/authors/BER
    BER by the field's: istd/BER
  Cost:
    parameters: istd/parameters
    trained: istd/trained_parameters
    FLOPs: istd/FLOPs
published:
  source: Chen et al. (arXiv:2304.09148)
  SAM-Adapter, ViT-H: {istd/authors/BER: 1.43}
