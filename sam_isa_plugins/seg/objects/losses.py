"""How far the maps of a batch are from their targets."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from ...inference.objects.channels import CENTRALITY, OFFSET, QUALITY

# Scores count objects, not pixels. So a small object's pixels weigh more, up to this factor either way.
_MOST_WEIGHT = 4.0
# An object's weight reaches this many pixels into the background, where its edge is decided.
_REACH = 2
# A batch is taken to have at least this share of its pixels in objects, so that an empty one has a finite loss.
_LEAST_SHARE = 0.02
_CENTRALITY_WEIGHT, _DISTANCE_WEIGHT = 2.0, 2.0
# Neighbouring pixels learn much the same of their box, so only one in this many is asked.
_BOX_STRIDE = 3
# The shift of a sliver's centre is measured against this many pixels, or its error would drown all others.
_LEAST_SIDE = 4.0


def object_losses(
    maps: Tensor, numbers: Tensor, centrality: Tensor, boxes: Tensor, classes: Tensor
) -> dict[str, Tensor]:
    """The arguments are those of `Targets` for a batch, whose objects are numbered through all of its views."""
    inside, placing, central = maps.split(
        [OFFSET.start, QUALITY + 1 - OFFSET.start, maps.shape[1] - CENTRALITY.start], 1
    )
    places = (numbers > 0).nonzero(as_tuple=True)  # the view, row and column of each pixel in an object
    owners, truth = numbers[places] - 1, (numbers > 0).float()
    weights = _pixel_weights(numbers, places, owners)
    mass = weights[places].sum().clamp_min(_LEAST_SHARE * numbers.numel())

    entropy = F.binary_cross_entropy_with_logits(inside[:, 0], truth, weights, reduction="sum") / mass
    found = inside[:, 0].sigmoid() * weights
    both = (found * truth).sum()
    either = found.sum() + weights[places].sum() - both

    wanted = torch.zeros_like(central)
    wanted[places[0], classes[owners] - 1, places[1], places[2]] = centrality[places]
    off_centre = F.binary_cross_entropy_with_logits(central, wanted, weights[:, None], reduction="sum") / mass

    views, rows, columns = voters = tuple(index[::_BOX_STRIDE] for index in places)
    votes = weights[voters] * (centrality[voters] + 0.5) * _BOX_STRIDE / mass
    offsets, sizes, quality = placing[views, :, rows, columns].split([2, 2, 1], 1)
    centres = torch.stack([columns, rows], 1) + 0.5 + offsets
    iou, box_error = _box_errors(centres, sizes, boxes[owners[::_BOX_STRIDE]])
    return {
        "loss_inside": entropy + (either - both) / either.clamp_min(mass),
        "loss_centrality": _CENTRALITY_WEIGHT * off_centre,
        "loss_box": (votes * box_error).sum(),
        "loss_quality": F.binary_cross_entropy_with_logits(quality[:, 0], iou.detach(), votes, reduction="sum"),
    }


def _pixel_weights(numbers: Tensor, places: tuple[Tensor, ...], owners: Tensor) -> Tensor:
    areas = torch.bincount(owners, minlength=1).clamp_min(1).float()
    weights = torch.zeros_like(numbers, dtype=torch.float32)
    weights[places] = (areas.mean() / areas).sqrt().clamp(1 / _MOST_WEIGHT, _MOST_WEIGHT)[owners]
    for axis in (1, 2):  # This is a maximum filter, one axis at a time.
        padded = F.pad(weights, (0, 0, _REACH, _REACH) if axis == 1 else (_REACH, _REACH))
        weights = reduce(torch.maximum, (padded.narrow(axis, at, numbers.shape[axis]) for at in range(2 * _REACH + 1)))
    return torch.where(weights > 0, weights, 1.0) * (numbers >= 0)


def _box_errors(centres: Tensor, sizes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Each box's IoU, and its loss. GIoU is slow to move a box that is too large, so that is also pulled directly."""
    iou, giou = _overlaps(centres - sizes / 2, centres + sizes / 2, truth)
    true_centres, true_sizes = (truth[:, :2] + truth[:, 2:]) / 2, truth[:, 2:] - truth[:, :2]
    shifts = (centres - true_centres).abs() / true_sizes.clamp_min(_LEAST_SIDE)
    return iou, 1 - giou + _DISTANCE_WEIGHT * (shifts + (sizes / true_sizes).log().abs() / 2).sum(1)


def _overlaps(starts: Tensor, stops: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU (Rezatofighi et al., CVPR 2019)."""

    def area(sides: Tensor) -> Tensor:
        return sides[:, 0] * sides[:, 1]

    true_starts, true_stops = truth[:, :2], truth[:, 2:]
    both = area((stops.minimum(true_stops) - starts.maximum(true_starts)).clamp_min(0))
    either = area(stops - starts) + area(true_stops - true_starts) - both
    around = area(stops.maximum(true_stops) - starts.minimum(true_starts))
    return both / either, both / either - 1 + either / around
