"""What an exported model says of itself, in its ONNX metadata. Each value there is JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from ..checkpoints.formats import FORMAT_VERSION, require_known_format
from ..errors import InputError
from ..io import Intensity, MaskClasses
from .tiling import OVERLAP, Shape

INPUT, OUTPUTS = "image", ("labels", "probability", "logits")
SUFFIX = ".onnx"


@dataclass(frozen=True)
class Description:
    classes: MaskClasses
    intensity: Intensity
    size: Shape  # that the graph resizes its input to
    scale: float | None  # by which an image is resized before it is cut into tiles of `size`; None without tiles

    def to_metadata(self) -> dict[str, str]:
        tiling = {"scale": self.scale, "tile": self.size, "overlap": OVERLAP, "window": "hann", "padding": "symmetric"}
        fields = {
            "format_version": FORMAT_VERSION,
            "classes": self.classes.to_dict(),
            "intensity": self.intensity.to_dict(),
            "size": self.size,
            "tiling": tiling if self.scale else None,
        }
        return {key: json.dumps(value) for key, value in fields.items()}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], source: str) -> "Description":
        try:
            require_known_format(json.loads(metadata["format_version"]), source)
            classes, intensity, (height, width), tiling = (
                json.loads(metadata[key]) for key in ("classes", "intensity", "size", "tiling")
            )
            scale = float(tiling["scale"]) if tiling else None
            return cls(MaskClasses.from_dict(classes), Intensity.from_dict(intensity), (height, width), scale)
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"{source} is not from `sam-isa export`, or its metadata is damaged ({error!r})") from None
