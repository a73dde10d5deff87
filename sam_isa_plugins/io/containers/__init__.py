"""Files that hold planes of pixels."""
