# SAM-Adapter's table for camouflage, with each part of the adapter left out in turn. docs/papers.md has the downloads.
title: SAM-Adapter on camouflaged objects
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
  camo:
    config: sam-adapter_vit-h_4xb2-20e_camouflage-1024x1024
    options: {test_dataloader.dataset.sets: [CAMO]}
    validate: false
    tests:
      chameleon: {test_dataloader.dataset.sets: [CHAMELEON]}
      cod10k: {test_dataloader.dataset.sets: [COD10K-v3]}
tables:
  CHAMELEON, by the authors' protocol:
    Sm: chameleon/authors/Sm
    Em: chameleon/authors/Em
    wFm: chameleon/authors/wFm
    MAE: chameleon/authors/MAE
  CAMO, by the authors' protocol:
    Sm: camo/authors/Sm
    Em: camo/authors/Em
    wFm: camo/authors/wFm
    MAE: camo/authors/MAE
  COD10K, by the authors' protocol:
    Sm: cod10k/authors/Sm
    Em: cod10k/authors/Em
    wFm: cod10k/authors/wFm
    MAE: cod10k/authors/MAE
  Sm by the field's protocol:
    CHAMELEON: chameleon/Sm
    CAMO: camo/Sm
    COD10K: cod10k/Sm
  Cost:
    parameters: camo/parameters
    trained: camo/trained_parameters
    FLOPs: camo/FLOPs
published:
  source: Chen et al. (arXiv:2304.09148)
  SAM-Adapter, ViT-H:
    chameleon/authors/Sm: 0.896
    chameleon/authors/Em: 0.919
    chameleon/authors/wFm: 0.824
    chameleon/authors/MAE: 0.033
    camo/authors/Sm: 0.847
    camo/authors/Em: 0.873
    camo/authors/wFm: 0.765
    camo/authors/MAE: 0.070
    cod10k/authors/Sm: 0.883
    cod10k/authors/Em: 0.918
    cod10k/authors/wFm: 0.801
    cod10k/authors/MAE: 0.025
