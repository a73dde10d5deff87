"""mmseg's segmentor, with blended tiles in place of its sliding window."""

from typing import Any

import numpy as np
import torch
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from torch import Tensor

from ..inference.tiling import blended_strips


@MODELS.register_module()
class TiledEncoderDecoder(EncoderDecoder):
    """With `test_cfg=dict(mode="slide", crop_size=(H, W))`. mmseg's own windows count alike, which leaves seams."""

    def slide_inference(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        def logits_of(image: Tensor) -> np.ndarray:
            def network(rows: slice, columns: slice) -> np.ndarray:
                tile = image[None, :, rows, columns]
                return self.encode_decode(tile, [{"img_shape": tile.shape[2:]}])[0].float().numpy(force=True)

            shape = image.shape[1], image.shape[2]
            return np.concatenate(list(blended_strips(network, shape, tuple(self.test_cfg.crop_size))), axis=1)

        return torch.from_numpy(np.stack([logits_of(image) for image in inputs])).to(inputs.device)
