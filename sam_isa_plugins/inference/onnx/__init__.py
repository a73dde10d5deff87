"""Exported models: their graph, their metadata, and prediction with them."""
