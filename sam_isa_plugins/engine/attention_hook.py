"""Gives each prediction its attention map, while an evaluation has a metric that asks for one."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from mmengine.evaluator import BaseMetric
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch import nn

from ..errors import InputError
from ..models.attention_maps import AttentionMap, AttentionRecorder


def backbone_of(model: nn.Module) -> nn.Module:
    backbone = getattr(model.module if is_model_wrapper(model) else model, "backbone", None)
    if not isinstance(backbone, nn.Module):
        raise InputError(f"attention is read from a model's one backbone, and a {type(model).__name__} has none")
    return backbone


def unpadded_shape(prediction: Any, input_shape: Sequence[int]) -> tuple[int, int]:
    """The height and width that a prediction's image takes up in the network's input."""
    height, width = prediction.get("img_shape", input_shape)[:2]
    if "pred_instances" in prediction and "ori_shape" in prediction:  # mmdet's `Pad` overwrites `img_shape`.
        scale_x, scale_y = prediction.get("scale_factor", (1, 1))[:2]
        height = min(height, round(prediction.ori_shape[0] * scale_y))
        width = min(width, round(prediction.ori_shape[1] * scale_x))
    return height, width


@contextlib.contextmanager
def attaching_attention(model: Any) -> Iterator[None]:
    """Within this, the model's predictions have the fields `attention_map` and `attention_stride`."""
    recorder = AttentionRecorder(backbone_of(model))

    def attach(_: nn.Module, arguments: tuple, options: dict, predictions: Any) -> None:
        attention = recorder.take()
        if options.get("mode") != "predict":
            return
        whole_input = (arguments[0] if arguments else options["inputs"]).shape[-2:]
        for index, sample in enumerate(predictions):
            sample.attention_map, sample.attention_stride = attention.map(index, unpadded_shape(sample, whole_input))

    unwrapped = model.module if is_model_wrapper(model) else model
    with contextlib.closing(recorder), unwrapped.register_forward_hook(attach, with_kwargs=True):
        yield


class AttentionHook(Hook):
    def __init__(self) -> None:
        self._recording = contextlib.ExitStack()

    def before_val(self, runner: Runner) -> None:
        self._start(runner, runner.val_loop)

    def before_test(self, runner: Runner) -> None:
        self._start(runner, runner.test_loop)

    def after_val(self, runner: Runner) -> None:
        self._recording.close()

    after_test = after_val

    def _start(self, runner: Runner, loop: Any) -> None:
        self._recording.close()
        # Another project's loop need not have an evaluator.
        metrics = getattr(getattr(loop, "evaluator", None), "metrics", None) or ()
        if any(isinstance(metric, AttentionMetric) for metric in metrics):
            self._recording.enter_context(attaching_attention(runner.model))


class AttentionMetric(BaseMetric):
    """A metric whose samples carry attention maps. Naming it in an evaluator is all that it takes."""

    runner_hooks = (AttentionHook,)

    def attention_of(self, sample: dict) -> AttentionMap:
        if "attention_map" not in sample:
            raise InputError(
                f"{type(self).__name__} got predictions without attention maps; outside a runner, "
                "make them within sam_isa_plugins.engine.attention_hook.attaching_attention(model)"
            )
        return AttentionMap(sample["attention_map"], sample["attention_stride"])
