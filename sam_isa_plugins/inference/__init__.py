"""Predictions, their files and their scores. Nothing here needs PyTorch or a toolbox."""
