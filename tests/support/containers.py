"""Small volumes, maps and videos, written with the field's own libraries. A test that lacks one is skipped."""

import locale
from fractions import Fraction

import numpy as np
import pytest

UTM = "EPSG:32616"
WEST, NORTH = 733600.0, 3725000.0


def draw_volume(seed=0, shape=(6, 20, 16)):
    """Noise with a bright block off the centre, and its labels: 1 and 2 are the block's halves."""
    rng = np.random.default_rng(seed)
    labels = np.zeros(shape, np.uint8)
    top, left = rng.integers(1, 4, 2)
    labels[1:-2, top : top + 5, left : left + 7] = 1
    labels[1:-2, top + 5 : top + 10, left : left + 7] = 2
    return (rng.integers(100, 200, shape) + 300 * labels.astype(int)).astype(np.int16), labels


def itk_image(voxels, spacing=(0.8, 0.9, 1.0), origin=(10, -20, 30), direction=None):
    image = pytest.importorskip("SimpleITK").GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    if direction is not None:
        image.SetDirection(np.ravel(direction).tolist())
    return image


def save_volume(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    pytest.importorskip("SimpleITK").WriteImage(itk_image(image) if isinstance(image, np.ndarray) else image, str(path))
    return path


def save_dicom(folder, image, series="1.2.826.0.1.3680043.2.1125.7", suffix=".dcm"):
    """The files' names are not in the order of the slices. Returns them in that order."""
    writer = pytest.importorskip("SimpleITK").ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.SetImageIO("GDCMImageIO")
    folder.mkdir(parents=True, exist_ok=True)
    depth, own_locale = image.GetDepth(), locale.setlocale(locale.LC_ALL)
    paths = [folder / f"IM{series[-1]}{number}{suffix}" for number in np.random.default_rng(0).permutation(depth)]
    for index, path in enumerate(paths):
        tags = {
            "0008|0060": "CT",
            "0010|0010": "PATIENT^NAME",
            "0020|000e": series,
            "0020|0032": "\\".join(f"{value:.5f}" for value in image.TransformIndexToPhysicalPoint((0, 0, index))),
            "0020|0037": "\\".join(f"{value:.7f}" for value in np.reshape(image.GetDirection(), (3, 3)).T[:2].ravel()),
        }
        one = image[:, :, index]
        for tag, value in tags.items():
            one.SetMetaData(tag, value)
        writer.SetFileName(str(path))
        writer.Execute(one)
    locale.setlocale(locale.LC_ALL, own_locale)  # ITK's DICOM writer leaves the process in the C locale.
    return paths


def save_map(path, pixels, west=WEST, north=NORTH, step=0.5, crs=UTM, **options):
    """`pixels` are (H, W) or (H, W, bands)."""
    rasterio = pytest.importorskip("rasterio")
    path.parent.mkdir(parents=True, exist_ok=True)
    bands = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = bands.shape
    transform = rasterio.Affine(step, 0, west, 0, -step, north)
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **options) as file:
        file.write(bands)
    return path


def save_video(path, frames, milliseconds=None, rotation=0, pixel_aspect=None, **options):
    av = pytest.importorskip("av")
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream("libx264", 25, options={"crf": "10", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels, time in zip(frames, milliseconds or range(0, 40 * len(frames), 40), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = time
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def cut_short(path, kept=0.6):
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    return path
