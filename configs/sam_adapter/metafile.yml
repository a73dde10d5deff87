Collections:
  - Name: SAM-Adapter
    Metadata:
      Architecture: [Vision Transformer, Segment Anything]
    Paper:
      Title: SAM-Adapter (Chen et al.)
      URL: https://arxiv.org/abs/2304.09148
    README: configs/sam_adapter/README.md

Models:
  - Name: sam-adapter_vit-b_4xb2-20e_camouflage-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_4xb2-20e_camouflage-1024x1024.py
    Metadata: {Training Data: COD10K and CAMO, Epochs: 20, Batch Size: 8}
  - Name: sam-adapter_vit-l_4xb2-20e_camouflage-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-l_4xb2-20e_camouflage-1024x1024.py
    Metadata: {Training Data: COD10K and CAMO, Epochs: 20, Batch Size: 8}
  - Name: sam-adapter_vit-h_4xb2-20e_camouflage-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-h_4xb2-20e_camouflage-1024x1024.py
    Metadata: {Training Data: COD10K and CAMO, Epochs: 20, Batch Size: 8}
  - Name: sam-adapter_vit-b_4xb2-90e_istd-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_4xb2-90e_istd-1024x1024.py
    Metadata: {Training Data: ISTD, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-l_4xb2-90e_istd-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-l_4xb2-90e_istd-1024x1024.py
    Metadata: {Training Data: ISTD, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-h_4xb2-90e_istd-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-h_4xb2-90e_istd-1024x1024.py
    Metadata: {Training Data: ISTD, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-b_4xb2-90e_sbu-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_4xb2-90e_sbu-1024x1024.py
    Metadata: {Training Data: SBU, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-l_4xb2-90e_sbu-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-l_4xb2-90e_sbu-1024x1024.py
    Metadata: {Training Data: SBU, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-h_4xb2-90e_sbu-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-h_4xb2-90e_sbu-1024x1024.py
    Metadata: {Training Data: SBU, Epochs: 90, Batch Size: 8}
  - Name: sam-adapter_vit-b_4xb2-120e_kvasir-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_4xb2-120e_kvasir-1024x1024.py
    Metadata: {Training Data: Kvasir-SEG, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-l_4xb2-120e_kvasir-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-l_4xb2-120e_kvasir-1024x1024.py
    Metadata: {Training Data: Kvasir-SEG, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-h_4xb2-120e_kvasir-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-h_4xb2-120e_kvasir-1024x1024.py
    Metadata: {Training Data: Kvasir-SEG, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-b_4xb2-120e_pranet-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_4xb2-120e_pranet-1024x1024.py
    Metadata: {Training Data: PraNet's polyp pack, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-l_4xb2-120e_pranet-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-l_4xb2-120e_pranet-1024x1024.py
    Metadata: {Training Data: PraNet's polyp pack, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-h_4xb2-120e_pranet-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-h_4xb2-120e_pranet-1024x1024.py
    Metadata: {Training Data: PraNet's polyp pack, Epochs: 120, Batch Size: 8}
  - Name: sam-adapter_vit-b_1xb2-10e_own-data-1024x1024
    In Collection: SAM-Adapter
    Config: configs/sam_adapter/sam-adapter_vit-b_1xb2-10e_own-data-1024x1024.py
    Metadata: {Epochs: 10, Batch Size: 2}
