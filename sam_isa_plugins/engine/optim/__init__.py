"""Learning rates for each layer."""
