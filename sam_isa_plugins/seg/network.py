"""An mmseg segmentor as the network of `inference`, which does the tiles and the resizing."""

from functools import partial
from typing import Any

import numpy as np
import torch
from mmseg.structures import SegDataSample
from torch import Tensor
from torch.nn import functional as F

from ..inference.blocks import Segmenter
from ..inference.tiling import Shape
from .tiled import TiledEncoderDecoder


def segmenter_of(model: Any) -> Segmenter:
    """For images as the test pipeline leaves them."""
    is_tiled = isinstance(model, TiledEncoderDecoder) and model.test_cfg.get("mode") == "slide"
    network = partial(_network, model, is_tiled)
    return Segmenter(network, max(model.out_channels, 2), model.tile if is_tiled else None, model.align_corners)


def logits_of(model: Any, images: Tensor, shape: Shape, are_tiles: bool) -> Tensor:
    """`images` are (batch, 3, *shape), as the pipeline packs them. The logits have their size."""
    samples = [SegDataSample(metainfo={"ori_shape": shape, "img_shape": shape}) for _ in range(len(images))]
    batch = model.data_preprocessor({"inputs": list(images), "data_samples": samples}, False)
    run = model.encode_decode if are_tiles else model.inference
    logits = run(batch["inputs"], [sample.metainfo for sample in batch["data_samples"]])[..., : shape[0], : shape[1]]
    # One channel's sigmoid is the softmax of it and 0.
    return F.pad(logits, (0, 0, 0, 0, 1, 0)) if model.out_channels == 1 else logits


@torch.inference_mode()
def _network(model: Any, are_tiles: bool, images: np.ndarray) -> np.ndarray:
    packed = torch.from_numpy(np.ascontiguousarray(images.transpose(0, 3, 1, 2)))
    return logits_of(model, packed, images.shape[1:3], are_tiles).float().contiguous().numpy(force=True)
