"""SAM-Adapter and Inhibited Self-Attention for OpenMMLab."""

__version__ = "0.1.0"
