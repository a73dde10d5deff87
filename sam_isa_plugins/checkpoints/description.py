"""What a model takes and gives. Planning decides it, model files store it, and everything else looks it up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..io import Intensity, MaskClasses
from ..io.containers.pictures.images import rescaled_shape

Shape = tuple[int, int]
HORIZONTAL, VERTICAL = "horizontal", "vertical"


@dataclass(frozen=True)
class Description:
    """Configs, predictors, export and `--from` are all made from this.

    Attributes:
        size: the network's input, as (height, width). None for a model whose config has `steps` of its own.
        scale: the factor by which an image is resized before it is cut into tiles of `size`. None without tiles.
        flips: those that leave the labels true. It is empty where a class keeps to one side, as a left lung does.
        task: what the model finds: "classes", "objects" or "boxes".
        decoding: the task's own settings for turning the network's maps into a prediction.
        preset: the name that `--model` has for the encoder, where `finetune` made the model.
        parts: the mmseg model config. An exported file has none, since its graph is the model.
        steps: the steps of a config's test pipeline that change the image, where `size` can't express them.
        seen: digests of the images that the model was trained on, so that a later run doesn't validate on them.
    """

    classes: MaskClasses
    intensity: Intensity = field(default_factory=Intensity)
    size: Shape | None = None
    scale: float | None = None
    flips: tuple[str, ...] = (HORIZONTAL,)
    task: str = "classes"
    decoding: dict[str, Any] = field(default_factory=dict)
    preset: str | None = None
    parts: dict[str, Any] = field(default_factory=dict)
    steps: tuple[dict[str, Any], ...] = ()
    seen: frozenset[str] = field(default_factory=frozenset, repr=False)

    @property
    def tile(self) -> Shape | None:
        return self.size if self.scale else None

    @property
    def may_be_mirrored(self) -> bool:
        return HORIZONTAL in self.flips

    @property
    def is_upright(self) -> bool:
        return VERTICAL not in self.flips

    @property
    def purpose(self) -> dict[str, Any]:
        """The fields that no config shows. A training checkpoint carries them in its dataset's metainfo."""
        return {"task": self.task, "decoding": self.decoding, "flips": self.flips, "preset": self.preset}

    def input_shape(self, image_shape: Sequence[int]) -> Shape:
        """The shape that an image is resized to before the network, or its tiling, gets it."""
        assert self.size is not None
        return rescaled_shape(image_shape, self.scale) if self.scale else self.size

    @property
    def preparation(self) -> list[dict[str, Any]]:
        """The steps of an mmseg pipeline that resize an image for the model."""
        if self.size is None:
            return list(self.steps)
        return [{"type": "Rescale", "scale": self.scale} if self.scale else {"type": "Stretch", "size": self.size}]

    def prepared_by(self, steps: Sequence[Mapping[str, Any]]) -> "Description":
        """The inverse of `preparation`, for models that were trained from a config and for files before format 3."""
        match list(steps), self.parts.get("type"), self.parts.get("test_cfg"):
            case [{"type": "Rescale", "scale": scale}], "TiledEncoderDecoder", {"mode": "slide", "crop_size": size}:
                return replace(self, size=_as_shape(size), scale=float(scale))
            case [{"type": "Stretch", "size": size}], _, _:
                return replace(self, size=_as_shape(size))
        return replace(self, steps=tuple(map(dict, steps)))

    def to_dict(self) -> dict[str, Any]:
        own = {"classes": self.classes.to_dict(), "intensity": self.intensity.to_dict(), "seen": sorted(self.seen)}
        return vars(self) | own

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Description":
        """Raises KeyError, TypeError or ValueError for a damaged one. What an earlier format lacks has its default."""
        classes, intensity = MaskClasses.from_dict(stored["classes"]), Intensity.from_dict(stored.get("intensity"))
        if "preparation" in stored:  # Adapter files of formats 1 and 2 hold pieces of a config.
            return cls(classes, intensity, parts=dict(stored["model"])).prepared_by(stored["preparation"])
        return cls(
            classes,
            intensity,
            size=stored["size"] and _as_shape(stored["size"]),
            scale=stored["scale"] and float(stored["scale"]),
            flips=tuple(stored.get("flips", cls.flips)),
            task=stored.get("task", cls.task),
            decoding=dict(stored.get("decoding", {})),
            preset=stored.get("preset"),
            parts=dict(stored.get("parts", {})),
            steps=tuple(map(dict, stored.get("steps", ()))),
            seen=frozenset(stored.get("seen", ())),
        )


def _as_shape(size: int | Sequence[int]) -> Shape:
    height, width = (size, size) if isinstance(size, int) else size
    return int(height), int(width)
