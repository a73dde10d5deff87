Collections:
  - Name: ISA
    Metadata:
      Architecture: [Vision Transformer, Inhibited Self-Attention]
    Paper:
      URL: https://arxiv.org/abs/2607.12881
    README: configs/isa/README.md

Models:
  - Name: deit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/deit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: diff-vit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/diff-vit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: isa-deit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/isa-deit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: signed-isa-deit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/signed-isa-deit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: isa-vit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: signed-isa-vit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/signed-isa-vit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: vit-small-p16_8xb128-300e_in1k
    In Collection: ISA
    Config: configs/isa/vit-small-p16_8xb128-300e_in1k.py
    Metadata: {Training Data: ImageNet-1k, Epochs: 300, Batch Size: 1024}
  - Name: diff-vit-small-p16_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/diff-vit-small-p16_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: isa-vit-small-p16_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: signed-isa-vit-small-p16_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/signed-isa-vit-small-p16_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: vit-small-p16_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/vit-small-p16_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: isa-vit-small-p16_augreg_coco-objects
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_coco-objects.py
  - Name: isa-vit-small-p16_augreg_imagenet-s
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_imagenet-s.py
  - Name: isa-vit-small-p16_augreg_imagenet-seg
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_imagenet-seg.py
  - Name: isa-vit-small-p16_augreg_in1k
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_in1k.py
  - Name: vit-small-p16_augreg_in1k
    In Collection: ISA
    Config: configs/isa/vit-small-p16_augreg_in1k.py
  - Name: isa-vit-small-p16_augreg_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: vit-small-p16_augreg_1xb64-10e_waterbirds
    In Collection: ISA
    Config: configs/isa/vit-small-p16_augreg_1xb64-10e_waterbirds.py
    Metadata: {Training Data: Waterbirds, Epochs: 10, Batch Size: 64}
  - Name: isa-vit-small-p16_augreg_1xb16-5e_own-data
    In Collection: ISA
    Config: configs/isa/isa-vit-small-p16_augreg_1xb16-5e_own-data.py
    Metadata: {Epochs: 5, Batch Size: 16}
