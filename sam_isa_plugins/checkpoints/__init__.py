"""Weights files: where they come from, reading them safely, and the adapter file."""
