import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import MAX_PIXELS, list_images, read_header, read_image, read_labels, to_rgb
from support.pictures import draw_photo, save, save_tiff, save_with_opencv

pytestmark = pytest.mark.cross_section

PHOTO = draw_photo()
GREY = PHOTO[..., 0]
DEEP = PHOTO.astype(np.uint16)

COLOUR_FORMS = {
    "png": lambda folder: save(folder / "a b 写真.PNG", PHOTO),
    "rgba": lambda folder: save(folder / "a.png", np.dstack([PHOTO, GREY])),
    "cmyk": lambda folder: save(folder / "a.tif", Image.fromarray(PHOTO).convert("CMYK")),
    "lzw": lambda folder: save(folder / "a.tiff", PHOTO, compression="tiff_lzw"),
    "16-bit png": lambda folder: save_with_opencv(folder / "é.png", DEEP * 257),
    "16-bit lzw": lambda folder: save_with_opencv(folder / "a.tif", DEEP << 8),
    "12 bits in 16": lambda folder: save_with_opencv(folder / "a.png", DEEP << 4),
    "float": lambda folder: save_tiff(folder / "a.tif", PHOTO / np.float32(255), photometric="rgb"),
    "planes": lambda folder: save_tiff(folder / "a.tif", PHOTO.transpose(2, 0, 1), photometric="rgb", planarconfig=2),
    "16-bit planes": lambda folder: save_tiff(
        folder / "a.tif", DEEP.transpose(2, 0, 1) * 257, photometric="rgb", planarconfig=2
    ),
    "as ClinicDB": lambda folder: save_tiff(folder / "a.tif", PHOTO, photometric="minisblack", planarconfig=1),
    "wrong ending": lambda folder: save(folder / "a.jpg", PHOTO, format="PNG"),
}
GREY_FORMS = {
    "8-bit": lambda folder: save(folder / "a.png", GREY),
    "with alpha": lambda folder: save(folder / "a.png", PHOTO[..., :2].copy()),
    "16-bit": lambda folder: save(folder / "a.png", DEEP[..., 0] * 257),
    "8 bits in 16": lambda folder: save(folder / "a.png", DEEP[..., 0].copy()),
    "float": lambda folder: save_tiff(folder / "a.tif", GREY / np.float32(255)),
    "palette": lambda folder: save(folder / "a.png", 255 - GREY, [(255 - index,) * 3 for index in range(256)]),
}


@pytest.mark.parametrize("form", COLOUR_FORMS)
def test_colour_forms(form, tmp_path):
    image = read_image(COLOUR_FORMS[form](tmp_path))
    assert image.dtype == np.uint8
    assert image.flags.c_contiguous and image.flags.writeable
    assert np.array_equal(image, PHOTO)


@pytest.mark.parametrize("form", GREY_FORMS)
def test_grey_forms(form, tmp_path):
    assert np.array_equal(read_image(GREY_FORMS[form](tmp_path)), np.dstack([GREY] * 3))


def test_cmyk_jpeg(tmp_path):
    path = save(tmp_path / "a.jpg", Image.fromarray(PHOTO).convert("CMYK"), quality=98)
    assert np.abs(read_image(path).astype(int) - PHOTO).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_in_every_decoder(orientation, tmp_path):
    with Image.open(save(tmp_path / "a.png", PHOTO, orientation=orientation)) as tagged:
        upright = np.asarray(ImageOps.exif_transpose(tagged))
        assert np.array_equal(to_rgb(tagged), upright)
    tag = [(274, "H", 1, orientation, True)]
    for path in (
        tmp_path / "a.png",
        save(tmp_path / "a.jpg", PHOTO, orientation=orientation, quality=100, subsampling=0),
        save_tiff(tmp_path / "a.tif", PHOTO, extratags=tag),
        save_tiff(tmp_path / "deep.tif", DEEP * 257, extratags=tag),
        save_tiff(tmp_path / "double.tif", PHOTO / 255, photometric="rgb", extratags=tag),
    ):
        header = read_header(path)
        assert (header.height, header.width) == upright.shape[:2], path
        np.testing.assert_allclose(read_image(path).astype(int), upright, atol=4, err_msg=str(path))


def test_clinicdb(real_data):
    for number in (1, 200):
        with Image.open(real_data / f"CVC-ClinicDB/expected-rgb/{number}.png") as expected:
            assert np.array_equal(read_image(real_data / f"CVC-ClinicDB/Original/{number}.tif"), expected)


def test_pictures_in_memory():
    for picture in (
        PHOTO,
        Image.fromarray(PHOTO),
        PHOTO / 255,
        PHOTO.astype(int),
        DEEP * 257,
        np.dstack([PHOTO, GREY]),
    ):
        assert np.array_equal(to_rgb(picture), PHOTO)
    for picture in (GREY, GREY[..., None], Image.fromarray(GREY)):
        assert np.array_equal(to_rgb(picture), np.dstack([GREY] * 3))


@pytest.mark.parametrize("array", [PHOTO.transpose(2, 0, 1), PHOTO[None], PHOTO[:0], np.full((4, 4), np.nan)])
def test_arrays_that_are_no_picture(array):
    with pytest.raises(InputError):
        to_rgb(array)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)) + chunk(b"IDAT")
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("read", [read_image, read_labels, read_header])
@pytest.mark.parametrize("height", [MAX_PIXELS // 10_000 + 1, 100_000])
def test_the_pixel_limit_is_applied_before_decoding(read, height, tmp_path, monkeypatch):
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    (tmp_path / "huge.png").write_bytes(png_header(10_000, height))
    with pytest.raises(InputError, match=r"huge\.png: larger than the limit of 160,000,000 pixels"):
        read(tmp_path / "huge.png")


@pytest.mark.filterwarnings("error")
def test_the_limit_itself_is_allowed(tmp_path):
    (tmp_path / "large.png").write_bytes(png_header(10_000, MAX_PIXELS // 10_000))
    assert read_header(tmp_path / "large.png").width == 10_000


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_damaged_files_get_one_line_with_their_name(name, kept, tmp_path):
    path = save(tmp_path / name, PHOTO)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"^[^\n]*{name}: [^\n]+$"):
        read_image(path)


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match=r"gone\.png: can't be read: No such file"):
        read_image(tmp_path / "gone.png")
    with pytest.raises(InputError, match="gone: no such folder"):
        list_images(tmp_path / "gone")


def test_listing_leaves_out_stray_files_and_survives_a_loop(tmp_path):
    for name in ("b.JPG", "a.png", "._a.png", ".DS_Store", "Thumbs.db", "sub/c.tif", ".cache/d.png", "__MACOSX/e.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/back").symlink_to(tmp_path)
    assert [path.name for path in list_images(tmp_path)] == ["a.png", "b.JPG"]
    assert [path.name for path in list_images(tmp_path, recursive=True)] == ["a.png", "b.JPG", "c.tif"]
