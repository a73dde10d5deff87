"""The files that predictions are written to. A new kind of result is one function, and a line in KINDS."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...checkpoints.description import Description
from ...errors import InputError
from .coco import COCO_FILE, add_to_coco, write_coco
from .draft import Draft, Result
from .labelme import write_labelme
from .objects import write_candidates, write_numbered
from .pictures import write_cutout, write_map, write_mask, write_overlay
from .tables import IMAGES_TABLE, OBJECTS_TABLE, write_images_table, write_objects_table

_PIXELS, _OBJECTS, _ALL = ("classes", "objects"), ("objects", "boxes"), ("classes", "objects", "boxes")


@dataclass(frozen=True)
class Kind:
    """Its files lie in a folder of its name. `tasks` can write it, and `default_for` do so unless told otherwise."""

    write: Callable[[Result, Draft], None] | None
    tasks: tuple[str, ...]
    default_for: tuple[str, ...] = ()


KINDS = {
    "masks": Kind(write_mask, _PIXELS, _PIXELS),
    "maps": Kind(write_map, _PIXELS, ("classes",)),
    "overlays": Kind(write_overlay, _ALL, _ALL),
    "objects": Kind(write_numbered, ("objects",), ("objects",)),
    "candidates": Kind(write_candidates, _OBJECTS, _OBJECTS),
    "cutouts": Kind(write_cutout, _PIXELS),
    "probabilities": Kind(None, ("classes",)),  # They are written while the network's maps are decoded.
    "coco": Kind(add_to_coco, _ALL, _OBJECTS),
    "labelme": Kind(write_labelme, _ALL),
}
# The files that gather entries from all inputs, and what writes each.
TABLES = {IMAGES_TABLE: write_images_table, OBJECTS_TABLE: write_objects_table, COCO_FILE: write_coco}


def kinds_for(description: Description, wanted: Collection[str] | None = None) -> list[str]:
    """Those that are `wanted`, if the model can give them all, or else the defaults of its task."""
    task, classes = description.task, description.classes
    if wanted is None:
        return [name for name, kind in KINDS.items() if task in kind.default_for]
    possible = [name for name, kind in KINDS.items() if task in kind.tasks]
    if refused := [name for name in wanted if name not in possible]:
        raise InputError(f"--write {refused[0]}: a model of {task} can write {', '.join(possible)}")
    if "cutouts" in wanted and not classes.has_background:
        raise InputError(f"cutouts need a background, and this model's first class is {classes.names[0]}")
    return [name for name in possible if name in wanted]
