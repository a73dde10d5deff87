"""The annotation formats that are read. A new one takes a file beside this one, and a line here."""

from ..containers.maps.geojson import GEOJSON
from .coco import COCO
from .label_format import LabelFormat
from .labelme import LABELME
from .via import VIA
from .voc import VOC
from .yolo import YOLO

FORMATS: dict[str, LabelFormat] = {
    "geojson": GEOJSON,
    "coco": COCO,
    "via": VIA,
    "labelme": LABELME,
    "yolo": YOLO,
    "voc": VOC,
}
