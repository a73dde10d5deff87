"""A linear classifier that can start from the one in a pretrained ViT's file."""

from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS

from ..checkpoints.sources import require_match
from ..models.encoders.vit_weights import Pretrained, classifier_tensors


@MODELS.register_module()
class ViTLinearHead(LinearClsHead):
    """mmpretrain's `LinearClsHead`, whose 'Pretrained' `init_cfg` takes the same files as `ISAViT`'s, as strictly."""

    def init_weights(self) -> None:
        pretrained = Pretrained.named_by(self.init_cfg)
        if pretrained is None or self.is_init:
            super().init_weights()
            return
        tensors = classifier_tensors(pretrained)
        require_match(tensors, self.state_dict(), source=pretrained.checkpoint, model="this ViTLinearHead")
        self.load_state_dict(tensors)
        self._is_init = True
