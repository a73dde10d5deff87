"""The files that predictions are written to. A new kind of result is one function, and a line in KINDS."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...checkpoints.description import Description
from ...errors import InputError
from ...io.containers import Container
from .coco import COCO_FILE, add_to_coco, write_coco
from .draft import Draft, Result
from .labelme import write_labelme
from .objects import write_candidates, write_numbered
from .outlines import write_outlines
from .overlays import write_overlay
from .pictures import write_cutout, write_map, write_mask
from .tables import IMAGES_TABLE, OBJECTS_TABLE, write_images_table, write_objects_table

_PIXELS, _OBJECTS, _ALL_TASKS = ("classes", "objects"), ("objects", "boxes"), ("classes", "objects", "boxes")
# A scene is a map that is too large to be read whole.
_WHOLE, _ALL_INPUTS = ("picture", "map", "volume", "video"), ("picture", "map", "volume", "video", "scene")
_NO_VIDEO = ("picture", "map", "volume", "scene")


@dataclass(frozen=True)
class Kind:
    """Its files lie in a folder of its name. It is written for the `default_tasks` on the `default_inputs` unasked."""

    write: Callable[[Result, Draft], None] | None
    tasks: tuple[str, ...]
    inputs: tuple[str, ...]
    default_tasks: tuple[str, ...] = ()
    default_inputs: tuple[str, ...] = ()


KINDS = {
    "masks": Kind(write_mask, _PIXELS, _ALL_INPUTS, _PIXELS, _NO_VIDEO),
    "maps": Kind(write_map, _PIXELS, _ALL_INPUTS, ("classes",), ("picture", "map")),
    "overlays": Kind(write_overlay, _ALL_TASKS, _ALL_INPUTS, _ALL_TASKS, _ALL_INPUTS),
    "objects": Kind(write_numbered, ("objects",), _ALL_INPUTS, ("objects",), _NO_VIDEO),
    "candidates": Kind(write_candidates, _OBJECTS, _WHOLE, _OBJECTS, ("picture", "map", "volume")),
    "cutouts": Kind(write_cutout, _PIXELS, _WHOLE),
    "probabilities": Kind(None, ("classes",), _WHOLE),  # They are written while the network's maps are decoded.
    "coco": Kind(add_to_coco, _ALL_TASKS, _WHOLE, _OBJECTS, ("picture",)),
    "labelme": Kind(write_labelme, _ALL_TASKS, _WHOLE),
    "geojson": Kind(write_outlines, _ALL_TASKS, ("map", "scene")),
}
# The files that gather entries from all inputs, and what writes each.
TABLES = {IMAGES_TABLE: write_images_table, OBJECTS_TABLE: write_objects_table, COCO_FILE: write_coco}


@dataclass(frozen=True)
class Selection:
    """The kinds that a run writes. Where they `are_defaults`, each input gets those that suit it."""

    kinds: tuple[str, ...] = ()
    are_defaults: bool = False

    @classmethod
    def of(cls, description: Description, wanted: Collection[str] | None = None) -> "Selection":
        task, classes = description.task, description.classes
        if wanted is None:
            return cls(tuple(name for name, kind in KINDS.items() if task in kind.default_tasks), are_defaults=True)
        possible = [name for name, kind in KINDS.items() if task in kind.tasks]
        if refused := [name for name in wanted if name not in possible]:
            raise InputError(f"--write {refused[0]}: a model of {task} can write {', '.join(possible)}")
        if "cutouts" in wanted and not classes.has_background:
            raise InputError(f"cutouts need a background, and this model's first class is {classes.names[0]}")
        return cls(tuple(name for name in possible if name in wanted))

    def for_input(self, container: Container) -> list[str]:
        form = "scene" if container.is_windowed else container.kind
        if self.are_defaults:
            return [name for name in self.kinds if form in KINDS[name].default_inputs]
        if refused := [name for name in self.kinds if form not in KINDS[name].inputs]:
            raise InputError(f"{container.path}: --write {refused[0]} can't be written for a {form}")
        return list(self.kinds)
