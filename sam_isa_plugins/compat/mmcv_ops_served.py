"""The ops that the stand-in for `mmcv._ext` serves, on any device.

The signatures are the extension's: most results are written into tensors that mmcv's wrappers allocate.
Everything is computed in at least float32, which torchvision's kernels need.
"""

from collections.abc import Callable
from typing import Any

import torch
import torchvision.ops
from torch import Tensor
from torch.nn import functional as F

_AVERAGE_POOLING = 1


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = _widened(boxes)
    # With an offset of 1 a box includes its last row and column.
    boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.to(boxes.dtype), iou_threshold)


def roi_align_forward(
    features: Tensor, rois: Tensor, output: Tensor, argmax_y: Tensor, argmax_x: Tensor, **settings: Any
) -> None:
    output.copy_(_roi_align(_widened(features), rois, **settings))


def roi_align_backward(
    grad_output: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, grad_input: Tensor, **settings: Any
) -> None:
    # The op is linear, so its gradient is the same at any features, and the zeros in `grad_input` will do.
    _write_gradients(lambda x: _roi_align(x, rois, **settings), [grad_input], grad_output, [grad_input])


def _roi_align(
    features: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> Tensor:
    if pool_mode != _AVERAGE_POOLING:
        raise NotImplementedError("RoIAlign with pool_mode='max' needs compiled mmcv")
    size = (aligned_height, aligned_width)
    return torchvision.ops.roi_align(features, rois.to(features), size, spatial_scale, sampling_ratio, aligned)


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(_widened(logits), labels, class_weights, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    # The wrapper multiplies by the incoming gradient itself.
    ones = torch.ones_like(logits)
    _write_gradients(lambda x: _focal_loss(x, labels, class_weights, gamma, alpha), [logits], ones, [grad_input])


def _focal_loss(logits: Tensor, labels: Tensor, class_weights: Tensor, gamma: float, alpha: float) -> Tensor:
    # The label one past the last class is the background.
    positive = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    margin = torch.where(positive, logits, -logits)
    # (1 − p)^γ is taken through its logarithm: for γ < 1 the power's own gradient is infinite at p = 1.
    loss = -(gamma * F.logsigmoid(-margin)).exp() * F.logsigmoid(margin)
    loss = torch.where(positive, alpha * loss, (1 - alpha) * loss)
    return loss * class_weights[labels, None] if class_weights.numel() else loss


def ms_deform_attn_forward(
    value: Tensor, shapes: Tensor, level_starts: Tensor, locations: Tensor, weights: Tensor, im2col_step: int
) -> Tensor:
    return _deformable_attention(shapes, *map(_widened, (value, locations, weights))).to(value.dtype)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    *grad_inputs: Tensor,
    im2col_step: int,
) -> None:
    inputs = [value, locations, weights]
    _write_gradients(lambda *x: _deformable_attention(shapes, *x), inputs, grad_output, list(grad_inputs))


def _deformable_attention(shapes: Tensor, value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    # `mmcv.ops` can only be imported once the stand-in is in place.
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(value, shapes.tolist(), locations, weights)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _write_gradients(
    function: Callable[..., Tensor], inputs: list[Tensor], grad_output: Tensor, targets: list[Tensor]
) -> None:
    with torch.enable_grad():
        inputs = [_widened(tensor).detach().requires_grad_() for tensor in inputs]
        gradients = torch.autograd.grad(function(*inputs), inputs, _widened(grad_output))
    for target, gradient in zip(targets, gradients, strict=True):
        target.copy_(gradient)


SERVED: dict[str, Callable[..., Any]] = {
    "nms": nms,
    "roi_align_forward": roi_align_forward,
    "roi_align_backward": roi_align_backward,
    "sigmoid_focal_loss_forward": sigmoid_focal_loss_forward,
    "sigmoid_focal_loss_backward": sigmoid_focal_loss_backward,
    "ms_deform_attn_forward": ms_deform_attn_forward,
    "ms_deform_attn_backward": ms_deform_attn_backward,
    # The toolboxes' environment report asks for these two.
    "get_compiler_version": lambda: "n/a",
    "get_compiling_cuda_version": lambda: "n/a",
}
