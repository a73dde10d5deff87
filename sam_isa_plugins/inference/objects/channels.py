"""What the maps of a model of objects or boxes mean. All of them can be blended across tiles, like logits."""

# The logit of lying in an object.
INSIDE = 0
# The box of the pixel's object, in the network's pixels: from the pixel's centre to the box's, as x and y.
OFFSET = slice(1, 3)
# That box's width and height.
SIZE = slice(3, 5)
# The logit of the IoU that this box is expected to have with the true one.
QUALITY = 5
# For each class but the background, the logit of centrality: 1 in an object's middle, and 0 at its edge and outside.
CENTRALITY = slice(6, None)


def count_channels(classes: int) -> int:
    """`classes` counts the background too."""
    return CENTRALITY.start + classes - 1
