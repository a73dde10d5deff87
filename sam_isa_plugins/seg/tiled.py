"""mmseg's segmentor, with blended tiles in place of its sliding window."""

from typing import Any

import numpy as np
import torch
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from torch import Tensor

from ..inference.tiling import Shape, blended_strips


@MODELS.register_module()
class TiledEncoderDecoder(EncoderDecoder):
    """With `test_cfg=dict(mode="slide", crop_size=(H, W))`. mmseg's own windows count alike, which leaves seams."""

    @property
    def tile(self) -> Shape:
        height, width = self.test_cfg.crop_size
        return height, width

    def slide_inference(self, inputs: Tensor, batch_img_metas: list[dict[str, Any]]) -> Tensor:
        def network(tiles: np.ndarray) -> np.ndarray:
            batch = torch.from_numpy(tiles).to(inputs).permute(0, 3, 1, 2).contiguous()
            return self.encode_decode(batch, [{"img_shape": batch.shape[2:]}]).float().numpy(force=True)

        images = inputs.permute(0, 2, 3, 1).float().numpy(force=True)
        logits = [np.concatenate(list(blended_strips(network, image, self.tile)), axis=1) for image in images]
        return torch.from_numpy(np.stack(logits)).to(inputs.device)
