"""Small images and masks, saved in the forms that people save them in."""

import cv2
import numpy as np
import tifffile
from PIL import Image

VOC_COLOURS = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0), (0, 0, 128), (128, 128, 128)], np.uint8)


def draw_labels(classes=2, seed=0, shape=(96, 128)):
    """A disc of each class, side by side, on class 0."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, np.uint8)
    step = shape[1] // (classes - 1)
    for label in range(1, classes):
        centre = (step * label - step // 2, int(shape[0] * rng.uniform(0.3, 0.45)))
        cv2.circle(labels, centre, int(min(step * 0.45, shape[0] * rng.uniform(0.2, 0.28))), label, -1)
    return labels


def draw_photo(seed=0, shape=(96, 128)):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def save(path, pixels, palette=None, orientation=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if palette is not None:
        colours = np.zeros((256, 3), np.uint8)
        for index, colour in palette.items() if isinstance(palette, dict) else enumerate(palette):
            colours[index] = colour
        image.putpalette(colours.tobytes())
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    image.save(path, **options)
    return path


def save_with_opencv(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes())
    return path


def save_tiff(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **options)
    return path


def paint(labels, values, dtype=np.uint8):
    return np.array(values, dtype)[labels]


def add_noise(grey, seed=0):
    """Levels 0 to 7 and 248 to 255, as in Kvasir-SEG."""
    noise = np.random.default_rng(seed).integers(0, 8, grey.shape, np.uint8)
    return np.where(grey > 128, 255 - noise, noise)


def _as(suffix, values, dtype=np.uint8, writer=save, **options):
    return lambda stem, labels: writer(stem.with_name(stem.name + suffix), paint(labels, values, dtype), **options)


# Each writes two-class labels beside a stem, and returns the file.
EXACT_MASK_FORMS = {
    "0-255": _as(".png", (0, 255)),
    "0-1": _as(".png", (0, 1)),
    "0-128": _as(".png", (0, 128)),
    "1-bit": _as(".png", (0, 1), bool),
    "1-bit tiff": _as(".tif", (0, 1), bool, compression="group4"),
    "16-bit 0-1": _as(".png", (0, 1), np.uint16),
    "16-bit 0-255": _as(".png", (0, 255), np.uint16),
    "16-bit 0-1000": _as(".png", (0, 1000), np.uint16),
    "16-bit 0-65535": _as(".png", (0, 65535), np.uint16),
    "16-bit rgb 0-1": _as(".png", ((0, 0, 0), (1, 1, 1)), np.uint16, save_with_opencv),
    "16-bit big-endian": _as(".tif", (0, 65535), np.uint16, save_tiff, byteorder=">"),
    "palette": _as(".png", (0, 1), palette=VOC_COLOURS),
    "palette, white first": _as(".png", (1, 0), palette={0: (255, 255, 255)}),
    "palette, odd indices": _as(".png", (7, 3), palette={3: (0, 0, 128)}),
    "palette, index 255": _as(".png", (0, 255), palette={255: (255, 0, 0)}),
    "palette, all black": _as(".png", (0, 1), palette={}),
    "palette, no black": _as(".png", (0, 1), palette=[(68, 1, 84), (253, 231, 37)]),
    "palette, transparent": _as(".png", (0, 1), palette={0: (255, 255, 255)}, transparency=0),
    "gif": _as(".gif", (0, 255)),
    "bmp": _as(".BMP", (0, 255)),
    "webp": _as(".webp", (0, 1), lossless=True),
    "rgb white": _as(".png", ((0, 0, 0), (255, 255, 255))),
    "rgb 0-1": _as(".png", ((0, 0, 0), (1, 1, 1))),
    "rgb dark red": _as(".png", ((0, 0, 0), (128, 0, 0))),
    "rgb blue": _as(".png", ((0, 0, 0), (0, 0, 255))),
    "rgb red on white": _as(".png", ((255, 255, 255), (255, 0, 0))),
    "rgba opaque": _as(".png", ((0, 0, 0, 255), (255, 255, 255, 255))),
    "rgba black in alpha": _as(".png", ((0, 0, 0, 0), (0, 0, 0, 255))),
    "rgba white in alpha": _as(".png", ((255, 255, 255, 0), (255, 255, 255, 255))),
    "rgba translucent": _as(".png", ((0, 0, 0, 0), (0, 200, 0, 90))),
    "grey in alpha": _as(".png", ((0, 0), (0, 255))),
    "float tiff": _as(".tif", (0, 1), np.float32, save_tiff),
    "double tiff": _as(".tif", (0, 255), np.float64, save_tiff),
    "int32 tiff": _as(".tif", (0, 1), np.int32, save_tiff),
    "int64 tiff": _as(".tif", (0, 1), np.int64, save_tiff),
    "noise": lambda stem, labels: save(stem.with_suffix(".png"), add_noise(labels * 255)),
    "noisy background": lambda stem, labels: save(stem.with_suffix(".png"), add_noise(labels * 255) | labels * 255),
    "jpeg": _as(".jpg", (0, 255), quality=75),
    "noisy rgb jpeg": lambda stem, labels: save(
        stem.with_suffix(".JPG"), np.dstack([add_noise(labels * 255)] * 3), quality=95
    ),
    "turned": lambda stem, labels: save(stem.with_suffix(".png"), np.rot90(labels * 255), orientation=6),
}
# These may move the edge by a pixel or two.
LOSSY_MASK_FORMS = {
    "jpeg 0-1": _as(".jpg", (0, 1), quality=100),
    "jpeg 0-128": _as(".jpg", (0, 128), quality=75),
    "poor jpeg": _as(".jpg", (0, 255), quality=20),
    "jpeg dark red": _as(".jpg", ((0, 0, 0), (128, 0, 0)), quality=75),
    "jpeg red on white": _as(".jpg", ((255, 255, 255), (255, 0, 0)), quality=75),
    "lossy webp": _as(".webp", (0, 255), quality=70),
    "blurred": lambda stem, labels: save(stem.with_suffix(".png"), cv2.GaussianBlur(labels * 255, (0, 0), 3)),
    "blurred float": lambda stem, labels: save_tiff(
        stem.with_suffix(".tif"), cv2.GaussianBlur(labels.astype(np.float32), (0, 0), 1.5)
    ),
    "blurred 16-bit": lambda stem, labels: save(
        stem.with_suffix(".png"), cv2.GaussianBlur(labels.astype(np.uint16) * 65535, (0, 0), 1.5)
    ),
    "three edge levels": lambda stem, labels: save(stem.with_suffix(".png"), cv2.blur(labels * 255, (2, 2))),
    "cut-out photo": lambda stem, labels: save(
        stem.with_suffix(".png"), np.dstack([draw_photo(shape=labels.shape), labels * 255])
    ),
}
MASK_FORMS = EXACT_MASK_FORMS | LOSSY_MASK_FORMS


def agree_off_the_edges(found, labels, width=5):
    window = np.ones((width, width), np.uint8)
    away = cv2.erode(labels, window) == cv2.dilate(labels, window)
    return found.shape == labels.shape and np.count_nonzero((found != labels)[away]) <= 2
