"""The Vision Transformer that SAM's encoder and ISAViT share."""
