"""Pascal VOC: an XML file of boxes for each image, as LabelImg writes it too."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from ...errors import InputError
from ..text import cause_of
from .label_format import LabelFormat
from .shapes import Drawing, Shape, Size, box_shape, checked_box, checked_size, label_of, naming


def voc_drawing(path: Path, image_size: Callable[[], Size]) -> Drawing:
    root = _parse(path)
    with naming(f"{path}: its size"):
        stated = [float((root.findtext(f"{{*}}size/{{*}}{side}") or "").strip() or 0) for side in ("width", "height")]
    size = image_size() if 0 in stated else None  # LabelImg has saved sizes of 0.
    with naming(str(path)):
        drawing = Drawing(size or checked_size(*stated))
    for number, entry in enumerate(root.findall("{*}object"), 1):
        with drawing.reading(path, f"object {number}") as shapes:
            shapes.append(_shape(entry, drawing.size))
    return drawing


VOC = LabelFormat(
    "VOC XML",
    (".xml",),
    recognises=lambda path: _parse(path).tag.rpartition("}")[2] == "annotation",
    read=lambda path, entry, image, size: voc_drawing(path, size),
)


def _parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:
        raise InputError(f"{path}: can't be read as XML: {cause_of(error)}") from None


def _shape(entry: ElementTree.Element, size: Size) -> Shape:
    label = label_of(entry.findtext("{*}name"))
    sides = {side.tag.rpartition("}")[2]: side.text or "" for side in entry.findall("{*}bndbox/*")}
    left, top, right, bottom = (float(sides[name]) for name in ("xmin", "ymin", "xmax", "ymax"))
    # A click without a drag gives a box whose corners are equal. It is empty, and not one pixel large.
    checked_box((left, top, right, bottom), (size[0] + 1, size[1] + 1))
    # VOC counts pixels from 1. Its scores leave out the objects that it calls difficult, as COCO's leave out crowds.
    is_difficult = (entry.findtext("{*}difficult") or "").strip() == "1"
    return replace(box_shape(label, (left - 1, top - 1, right, bottom), size), crowd=is_difficult)
