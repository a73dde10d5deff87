"""What our heads share."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from torch import Tensor

BCE_AND_IOU = ({"type": "CrossEntropyLoss", "avg_non_ignore": True}, {"type": "SoftIoULoss"})


class Head(BaseDecodeHead):
    """mmseg's head without its classifier, in a form that `finetune --from` can go on from."""

    finds: ClassVar[str] = "classes"
    # The layers that have rows for each class.
    output_layers: ClassVar[tuple[str, ...]] = ("decoder.classify.", "decoder.coarse.")

    def __init__(self, width: int = 1, **options: Any) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "For binary segmentation, we suggest|``build_loss`` would be deprecated")
            super().__init__(width, width, dropout_ratio=0, init_cfg=None, **options)
        del self.conv_seg

    @classmethod
    def takes(cls, setting: str) -> bool:
        return setting in inspect.signature(cls).parameters

    def inner_keys(self) -> list[str]:
        """The tensors that mean the same whatever the head finds."""
        return [key for key in self.state_dict() if not key.startswith(self.output_layers)]

    def carried_over(self, stored: dict[str, Tensor], known: Mapping[int, int]) -> dict[str, Tensor]:
        """A trained head's state, fitted to this head's classes. `known` gives the old label of a new one."""
        outputs = {key: tensor for key, tensor in self.state_dict().items() if key.startswith(self.output_layers)}
        carried = dict(stored)
        for key, tensor in outputs.items():
            each = len(tensor) // self.out_channels  # A decoder may give several pixels at once.
            rows = {new * each + row: old * each + row for new, old in known.items() for row in range(each)}
            carried[key] = with_rows(tensor, stored[key], rows)
        return carried

    def _stack_batch_gt(self, batch_data_samples: list[Any]) -> Tensor:
        return super()._stack_batch_gt(batch_data_samples).long()  # `PackView` sends labels as bytes.


def head_type(name: Any) -> type[Head] | None:
    """The head of ours that is registered under `name`, if any."""
    found = MODELS.module_dict.get(name) if isinstance(name, str) else None
    return found if isinstance(found, type) and issubclass(found, Head) else None


def with_rows(own: Tensor, stored: Tensor, rows: Mapping[int, int]) -> Tensor:
    """A copy of `own`, in which each row that is a key of `rows` is the row of `stored` that it maps to."""
    result = own.clone()
    result[list(rows)] = stored[list(rows.values())]
    return result
