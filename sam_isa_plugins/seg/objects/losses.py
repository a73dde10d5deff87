"""How far the maps of a batch are from their targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...inference.objects.channels import CENTRALITY, INSIDE, OFFSET, QUALITY, SIZE

# Scores count objects, not pixels. So a small object's pixels weigh more, up to this factor either way.
_MOST_WEIGHT = 4.0
# An object's weight reaches this many pixels into the background, where its edge is decided.
_REACH = 2
# A batch is taken to have at least this share of its pixels in objects, so that an empty one has a finite loss.
_LEAST_SHARE = 0.02
_DISTANCE_WEIGHT = 2.0
# The shift of a sliver's centre is measured against this many pixels, or its error would drown all others.
_LEAST_SIDE = 4.0


def object_losses(
    maps: Tensor, numbers: Tensor, centrality: Tensor, boxes: Tensor, classes: Tensor
) -> dict[str, Tensor]:
    """The arguments are those of `Targets` for a batch, whose objects are numbered through all of its views."""
    is_inside = numbers > 0
    views, rows, columns = is_inside.nonzero(as_tuple=True)
    owners, own_centrality = numbers[is_inside] - 1, centrality[is_inside]
    weights = _pixel_weights(numbers, is_inside, owners)
    mass = (weights * is_inside).sum().clamp_min(_LEAST_SHARE * numbers.numel())

    inside, truth = maps[:, INSIDE], is_inside.float()
    entropy = F.binary_cross_entropy_with_logits(inside, truth, weights, reduction="sum") / mass
    found = inside.sigmoid()
    both, either = ((weights * part).sum() for part in (found * truth, found + truth - found * truth))

    wanted = torch.zeros_like(maps[:, CENTRALITY])
    wanted[views, classes[owners] - 1, rows, columns] = own_centrality
    central = F.binary_cross_entropy_with_logits(maps[:, CENTRALITY], wanted, weights[:, None], reduction="sum")

    at_pixels = maps.permute(0, 2, 3, 1)[is_inside]  # (pixels in objects, channels)
    centres = torch.stack([columns, rows], 1) + 0.5 + at_pixels[:, OFFSET]
    sizes, true_boxes = at_pixels[:, SIZE], boxes[owners]
    iou, giou = _overlaps(centres - sizes / 2, centres + sizes / 2, true_boxes)
    # GIoU alone is slow to move a box that is too large, so the centre and the size are also pulled directly.
    true_centres, true_sizes = (true_boxes[:, :2] + true_boxes[:, 2:]) / 2, true_boxes[:, 2:] - true_boxes[:, :2]
    shifts = (centres - true_centres).abs() / true_sizes.clamp_min(_LEAST_SIDE)
    distance = (shifts + (sizes / true_sizes).log().abs() / 2).sum(1)
    votes = weights[is_inside] * (own_centrality + 0.5) / mass
    quality = F.binary_cross_entropy_with_logits(at_pixels[:, QUALITY], iou.detach(), votes, reduction="sum")
    return {
        "loss_inside": entropy + (either - both) / either.clamp_min(mass),
        "loss_centrality": 2 * central / mass,
        "loss_box": (votes * (1 - giou + _DISTANCE_WEIGHT * distance)).sum(),
        "loss_quality": quality,
    }


def _pixel_weights(numbers: Tensor, is_inside: Tensor, owners: Tensor) -> Tensor:
    areas = torch.bincount(owners, minlength=1).clamp_min(1).float()
    weights = torch.zeros_like(numbers, dtype=torch.float32)
    weights[is_inside] = (areas.mean() / areas).sqrt().clamp(1 / _MOST_WEIGHT, _MOST_WEIGHT)[owners]
    nearby = F.max_pool2d(weights, 2 * _REACH + 1, 1, _REACH)
    return torch.where(nearby > 0, nearby, 1.0) * (numbers >= 0)


def _overlaps(starts: Tensor, stops: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU (Rezatofighi et al., CVPR 2019)."""

    def area(sides: Tensor) -> Tensor:
        return sides[:, 0] * sides[:, 1]

    true_starts, true_stops = truth[:, :2], truth[:, 2:]
    both = area((stops.minimum(true_stops) - starts.maximum(true_starts)).clamp_min(0))
    either = area(stops - starts) + area(true_stops - true_starts) - both
    around = area(stops.maximum(true_stops) - starts.minimum(true_starts))
    return both / either, both / either - 1 + either / around
