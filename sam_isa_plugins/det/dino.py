"""mmdet's DINO detector, made safe for any image size and for mixed precision, and faster on a CPU."""

from typing import Any

import torch
from mmdet.models import DINO
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor
from torch.nn import functional as F

from ..ops import use_fast_products
from .dino_layers import use_fast_layers


@MODELS.register_module()
class ISADINO(DINO):
    """DINO for a plain ViT and a `SimpleFeaturePyramid`, with DINO's own arguments and checkpoint keys."""

    def _init_layers(self) -> None:
        super()._init_layers()
        use_fast_layers(self)
        use_fast_products(self)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        decoded = self._decode(batch_inputs, batch_data_samples)
        with torch.autocast(batch_inputs.device.type, enabled=False):
            return self.bbox_head.loss(**decoded, batch_data_samples=batch_data_samples)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        decoded = self._decode(batch_inputs, batch_data_samples)
        with torch.autocast(batch_inputs.device.type, enabled=False):
            found = self.bbox_head.predict(**decoded, batch_data_samples=batch_data_samples, rescale=rescale)
        return self.add_pred_to_datasample(batch_data_samples, found)

    def _decode(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        """The head's inputs, in float32.

        The head sums its box counts over the processes in the precision of its scores. In bfloat16 they would
        be rounded, and a process without boxes would send another type than the others.
        """
        decoded = self.forward_transformer(self.extract_feat(batch_inputs), batch_data_samples)
        return {name: value.float() if isinstance(value, Tensor) else value for name, value in decoded.items()}

    def gen_encoder_output_proposals(
        self, memory: Tensor, memory_mask: Tensor | None, spatial_shapes: Tensor
    ) -> tuple[Tensor, Tensor]:
        features, proposals = super().gen_encoder_output_proposals(memory, memory_mask, spatial_shapes)
        # Each query starts from a position of the pyramid, and a small image has fewer positions than there are
        # queries. The rest start from empty proposals, which is also what DINO makes of padding.
        missing = (0, 0, 0, max(self.num_queries - features.shape[1], 0))
        return F.pad(features, missing), F.pad(proposals, missing, value=torch.inf)
