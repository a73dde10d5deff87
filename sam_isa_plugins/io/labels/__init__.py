"""What the values in mask files mean: decided once for a set, then looked up."""
