"""The one Vision Transformer, of which every encoder here is a setting."""
