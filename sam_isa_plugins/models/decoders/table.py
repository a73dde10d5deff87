"""The decoders that rise to the image's size, by the name that a head's config gives them.

Each is built from the encoder's widths, the number of outputs and its own widths. Its `forward(images, maps)` returns
the outputs at the images' size, and coarse ones for an auxiliary loss. Its last layers are `classify` and `coarse`.
"""

from torch import nn

from .detail import DetailDecoder
from .light import LightDecoder

DECODERS: dict[str, type[nn.Module]] = {"detail": DetailDecoder, "light": LightDecoder}
