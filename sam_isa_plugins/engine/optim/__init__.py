"""An optimiser, and learning rates for each layer."""
