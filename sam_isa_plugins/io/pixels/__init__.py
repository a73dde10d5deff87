"""Decoding picture files, and bringing their intensities to 8-bit RGB."""
