# Does rectified ISA, switched on in a pretrained ViT-S, rely less on the background? docs/isa-study.md has the protocol.
# The one planned comparison is "background misleads". tools/make_waterbirds.py makes a set for each seed.
title: ISA on photographs of two cat breeds before forest or sea
config: isa-vit-small-p16_augreg_1xb16-20it_cats-and-scenes
options: {draw: "${seed}"}
variants:
  softmax: {model.backbone.attention: softmax}
  isa: {}
baseline: softmax
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
tests:
  focus: {config: isa-vit-small-p16_augreg_cats-and-scenes-objects}
tables:
  Accuracy, %:
    background misleads: [waterbirds/group1, waterbirds/group2]
    background agrees: [waterbirds/group0, waterbirds/group3]
    worst group: waterbirds/worst_group
  Attention and cost:
    AoO: focus/AoO
    AoO by chance: focus/chance
    parameters: parameters
    FLOPs: FLOPs
