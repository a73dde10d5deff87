"""Turns a missing toolbox, or OpenCV's missing libGL, into one line with the command that mends it."""

from importlib import import_module
from importlib.util import find_spec

from ..errors import MissingDependencyError

_DISTRIBUTIONS = {
    "torch": "torch",
    "torchvision": "torchvision",
    "mmengine": "mmengine",
    "mmcv": "'mmcv-lite<2.2'",  # mmseg and mmdet refuse to import beside 2.2.
    "mmseg": "mmsegmentation",
    "ftfy": "ftfy",
    "regex": "regex",
    "mmdet": "mmdet",
    "mmpretrain": "mmpretrain",
    "timm": "timm",
    "cv2": "opencv-python-headless",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
}
_NEEDS = {
    "cv2": ("cv2",),
    "onnxruntime": ("cv2", "onnxruntime"),
    "onnx": ("onnx", "onnxruntime"),
    "timm": ("torch", "torchvision", "timm"),
    "mmengine": ("torch", "torchvision", "mmengine"),
    "mmseg": ("torch", "torchvision", "mmengine", "mmcv", "mmseg", "ftfy", "regex"),
    "mmdet": ("torch", "torchvision", "mmengine", "mmcv", "mmdet"),
    "mmpretrain": ("torch", "torchvision", "mmengine", "mmcv", "mmpretrain"),
}


def require(package: str) -> None:
    if missing := [name for name in _NEEDS[package] if find_spec(name) is None]:
        distributions = " ".join(_DISTRIBUTIONS[name] for name in missing)
        raise MissingDependencyError(f"not installed: {', '.join(missing)}. Run: pip install {distributions}")
    try:
        import_module("cv2")
    except ImportError as error:
        if "cannot open shared object file" not in str(error):
            raise
        raise MissingDependencyError(
            f"OpenCV lacks a desktop library ({str(error).partition(':')[0]}). "
            "Run: pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
        ) from None
