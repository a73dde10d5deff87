Collections:
  - Name: ISA-DINO
    Metadata:
      Architecture: [Vision Transformer, Simple Feature Pyramid, DINO]
      Training Data: COCO
    Paper:
      URL: https://arxiv.org/abs/2607.12881
    README: configs/isa_dino/README.md

Models:
  - Name: vit-dino_vit-s_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/vit-dino_vit-s_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: diff-dino_vit-s_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/diff-dino_vit-s_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: isa-dino_vit-s_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/isa-dino_vit-s_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: vit-dino_vit-b_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/vit-dino_vit-b_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: diff-dino_vit-b_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/diff-dino_vit-b_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: isa-dino_vit-b_8xb2-12e_coco
    In Collection: ISA-DINO
    Config: configs/isa_dino/isa-dino_vit-b_8xb2-12e_coco.py
    Metadata: {Epochs: 12, Batch Size: 16}
  - Name: isa-dino_vit-s_1xb2-36e_own-data
    In Collection: ISA-DINO
    Config: configs/isa_dino/isa-dino_vit-s_1xb2-36e_own-data.py
    Metadata: {Epochs: 36, Batch Size: 2}
