"""The metadata of an exported classifier or detector, which says how to frame an image and what the classes are."""

import json
from dataclasses import asdict
from typing import Any

from ...checkpoints.formats import FORMAT_VERSION, require_known_format
from ...errors import InputError
from ...io import Intensity
from ..classifier import Training
from ..framing import Framing

CLASSIFIER, DETECTOR = "classifier", "detector"
IMAGES, SIZES = "images", "sizes"


def kind_of(session: Any) -> str | None:
    """CLASSIFIER or DETECTOR, and None for any other file, such as a segmenter."""
    stored = session.get_modelmeta().custom_metadata_map.get("kind")
    return next((kind for kind in (CLASSIFIER, DETECTOR) if stored == json.dumps(kind)), None)


def to_metadata(kind: str, training: Training, framing: Framing) -> dict[str, str]:
    fields = {"format_version": FORMAT_VERSION, "kind": kind, "names": training.names, "flips": training.flips}
    fields |= {"intensity": training.intensity.to_dict(), "framing": asdict(framing)}
    return {key: json.dumps(value) for key, value in fields.items()}


def from_metadata(session: Any, kind: str, source: object) -> tuple[Training, Framing]:
    if kind_of(session) != kind:
        raise InputError(f"{source} is no {kind} from `sam-isa export`")
    metadata = session.get_modelmeta().custom_metadata_map
    try:
        require_known_format(json.loads(metadata["format_version"]), source)
        names, flips, intensity, framing = (
            json.loads(metadata[key]) for key in ("names", "flips", "intensity", "framing")
        )
        training = Training(tuple(names), Intensity.from_dict(intensity), tuple(flips))
        return training, Framing(**framing | {"size": tuple(framing["size"])})
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{source}: its metadata is damaged ({error!r})") from None
