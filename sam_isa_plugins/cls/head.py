"""A linear classifier that can start from the one in a pretrained ViT's file."""

from typing import Any

from mmpretrain.models import LinearClsHead
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from ..checkpoints.sources import require_match
from ..errors import InputError
from ..models.encoders.vit_weights import Pretrained, classifier_tensors


@MODELS.register_module()
class ViTLinearHead(LinearClsHead):
    """mmpretrain's `LinearClsHead`, whose 'Pretrained' `init_cfg` takes the same files as `ISAViT`'s, as strictly.

    With `num_classes=None`, the first weights that it loads give the number.
    """

    def __init__(self, num_classes: int | None, in_channels: int, **options: Any) -> None:
        super().__init__(1 if num_classes is None else num_classes, in_channels, **options)
        self._awaits_classes = num_classes is None

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        if self._awaits_classes and (weight := state.get(f"{prefix}fc.weight")) is not None:
            self.num_classes, self._awaits_classes = len(weight), False
            self.fc: nn.Linear = nn.Linear(self.in_channels, self.num_classes).to(self.fc.weight)
        super()._load_from_state_dict(state, prefix, *args)

    def loss(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        if self._awaits_classes:
            raise InputError(
                "num_classes is None: set it, or train with runner_type='GuardedRunner', which reads the data"
            )
        return super().loss(*args, **kwargs)

    def init_weights(self) -> None:
        pretrained = Pretrained.named_by(self.init_cfg)
        if pretrained is None or self.is_init:
            super().init_weights()
            return
        tensors = classifier_tensors(pretrained)
        require_match(tensors, self.state_dict(), source=pretrained.checkpoint, model="this ViTLinearHead")
        self.load_state_dict(tensors)
        self._is_init = True
