"""Images and labels that have a place on the Earth."""
