"""Tests the ISA paper's four claims on small ViTs, trained from scratch on drawn shapes with a misleading background.

This is `sam-isa study isa_study.yaml`, and takes the same options, such as `--seeds 0 1 2 --cfg-options steps=100`.
"""

import sys
from pathlib import Path

import torch

from sam_isa_plugins.cli.main import main

if __name__ == "__main__":
    torch.set_num_threads(1)  # A model this small gains nothing from more, and they would change the figures.
    sys.exit(main(["study", str(Path(__file__).with_suffix(".yaml")), *sys.argv[1:]]))
