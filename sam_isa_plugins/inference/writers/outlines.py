"""The outlines of what was found in a map, as GeoJSON."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...io import MaskClasses
from ...io.containers import Container
from ...io.containers.masks import writing_masks
from .draft import Draft, Result
from .geojson import write_geojson, write_objects_geojson

Add = Callable[[Result], None]


def write_outlines(result: Result, draft: Draft) -> None:
    path = draft.new_file(place := f"geojson/{draft.name}.geojson")
    begin = _of_regions if result.prediction.objects is None else _of_objects
    draft.stream(place, lambda: begin(path, draft.container, result.task.classes))(result)


@contextmanager
def _of_regions(path: Path, container: Container, classes: MaskClasses) -> Iterator[Add]:
    """A region may run through many windows, so it is traced in a mask of the whole scene."""
    mask = path.with_suffix(".tif")
    try:
        with writing_masks(container, mask, classes) as write:
            yield lambda result: write(result.plane, result.prediction.labels)
        write_geojson(path, mask, classes)
    finally:
        mask.unlink(missing_ok=True)


@contextmanager
def _of_objects(path: Path, container: Container, classes: MaskClasses) -> Iterator[Add]:
    parts: list = []
    yield lambda result: parts.append((result.prediction.objects, result.plane.corner))
    write_objects_geojson(path, container, parts, classes)
