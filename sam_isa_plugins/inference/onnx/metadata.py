"""What an exported model says of itself, in its ONNX metadata. Each value there is JSON."""

import json
from collections.abc import Mapping

from ...checkpoints.description import Description
from ...checkpoints.formats import FORMAT_VERSION, require_known_format
from ...errors import InputError
from ..tiling import OVERLAP

INPUT = "image"
SUFFIX = ".onnx"
_DESCRIBED = ("classes", "intensity", "size", "flips", "task", "decoding", "preset")


def to_metadata(description: Description) -> dict[str, str]:
    stored = description.to_dict()
    blending = {"overlap": OVERLAP, "window": "hann", "padding": "symmetric"}
    fields = {
        "format_version": FORMAT_VERSION,
        **{key: stored[key] for key in _DESCRIBED},
        "tiling": description.tile and {"scale": description.scale, "tile": description.tile, **blending},
    }
    return {key: json.dumps(value) for key, value in fields.items()}


def from_metadata(metadata: Mapping[str, str], source: str) -> Description:
    try:
        require_known_format(json.loads(metadata["format_version"]), source)
        stored = {key: json.loads(metadata[key]) for key in _DESCRIBED if key in metadata}
        tiling = json.loads(metadata["tiling"])
        return Description.from_dict({**stored, "scale": tiling and tiling["scale"]})
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{source} is not from `sam-isa export`, or its metadata is damaged ({error!r})") from None
