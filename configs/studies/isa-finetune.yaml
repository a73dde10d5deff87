# Does ISA help `finetune`? The default recipe with each rule, on polyps and on camouflaged animals.
title: finetune with inhibited attention
variants:
  softmax: [--attention, softmax]
  isa: [--attention, inhibited]
baseline: softmax
seeds: [0, 1, 2, 3, 4]
stages:
  kvasir:
    finetune: ["${DATA_ROOT}/Kvasir-SEG", --task, polyp]
  camo:
    finetune: ["${DATA_ROOT}/CAMO", --task, camouflage]
tables:
  Validation images:
    Kvasir Dice@0.5: kvasir/Dice@0.5
    Kvasir boundary F: kvasir/boundaryF
    CAMO Sm: camo/Sm
    CAMO MAE: camo/MAE
    parameters: kvasir/parameters
    FLOPs: kvasir/FLOPs
