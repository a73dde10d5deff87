import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from sam_isa_plugins.errors import InputError, MissingDependencyError
from sam_isa_plugins.io import Intensity
from sam_isa_plugins.io.containers import gather_inputs, open_container
from support.containers import cut_short, draw_volume
from support.pictures import draw_photo, save, save_tiff

pytestmark = pytest.mark.cross_section
VOXELS, LABELS = draw_volume()
VOXELS = VOXELS.astype(np.uint16)
IMAGEJ = dict(imagej=True, resolution=(2, 4), metadata={"axes": "ZYX", "spacing": 3, "unit": "um"})
OME = dict(ome=True, metadata={"axes": "ZYX", "PhysicalSizeZ": 3, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5})


@pytest.mark.parametrize("options", [IMAGEJ, OME])
def test_a_stack_is_read_slice_by_slice_and_written_with_its_spacing(options, tmp_path):
    container = open_container(save_tiff(tmp_path / "a.tif", VOXELS, **options))
    mask = save_tiff(tmp_path / "mask.tif", LABELS)
    with container.writing(result := tmp_path / container.result_name("result"), np.uint8) as write:
        for plane in container.planes(Intensity()):
            assert np.array_equal(container.raster(plane.frame).pixels, VOXELS[plane.frame])
            write(plane, container.read_labels(mask, plane.frame).pixels)
    assert np.array_equal(tifffile.imread(result), LABELS)
    assert container.spacing == pytest.approx((0.003, 0.00025, 0.0005)) == open_container(result).spacing


def test_a_stack_may_have_channels(tmp_path):
    both = np.stack([VOXELS, 2 * VOXELS], 1)
    container = open_container(save_tiff(tmp_path / "a.tif", both, imagej=True, metadata={"axes": "ZCYX"}))
    assert len(container) == 6 and np.array_equal(container.raster(2).pixels, np.dstack(both[2]))
    with pytest.raises(InputError, match=r"b\.tif: has the axes TZYX"):
        open_container(save_tiff(tmp_path / "b.tif", both, imagej=True, metadata={"axes": "TZYX"}))


@pytest.mark.parametrize("options", [{}, {"metadata": None}])
def test_an_unnamed_axis_is_a_question(options, tmp_path):
    path = save_tiff(tmp_path / "a.tif", VOXELS, **options)
    with pytest.raises(InputError, match=r"a\.tif: doesn't say whether its 6 planes .* --stack depth"):
        open_container(path)
    assert np.array_equal(open_container(path, axis="depth").raster(4).pixels, VOXELS[4])
    assert np.array_equal(open_container(path, axis="channels").raster().pixels, np.dstack(VOXELS))


def test_a_mask_with_other_slices_is_refused(tmp_path):
    container = open_container(save_tiff(tmp_path / "a.tif", VOXELS, **IMAGEJ))
    for mask in (save_tiff(tmp_path / "mask.tif", LABELS[1:]), save(tmp_path / "mask.png", LABELS[0])):
        with pytest.raises(InputError, match=rf"{mask.name}: its shape, 16×20×\d, is not that of .*16×20×6"):
            container.read_labels(mask, 0)


@pytest.mark.parametrize("options", [IMAGEJ, OME, {}, {"metadata": None, "compression": "zlib"}])
def test_a_truncated_stack_gets_one_line_with_its_name(options, tmp_path):
    path = cut_short(save_tiff(tmp_path / "a.tif", VOXELS, **options))
    with pytest.raises(InputError, match=r"^[^\n]*a\.tif: [^\n]+$"):
        list(open_container(path, axis="depth").planes(Intensity()))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i2", "i4", "f4"])
@pytest.mark.parametrize("compression", [None, "lzw", "zstd"])
@pytest.mark.parametrize("bands", [1, 3])
def test_ordinary_tiffs_need_no_extra(dtype, compression, bands, tmp_path):
    pytest.importorskip("imagecodecs")
    values = (VOXELS[:bands].astype(int) - 150).astype(dtype)
    layout = {"planarconfig": "separate"} if bands > 1 else {}
    options = {"compression": compression, "predictor": bool(compression), "photometric": "minisblack", **layout}
    path = save_tiff(tmp_path / "a.tif", values.squeeze(), metadata=None, **options)
    assert np.array_equal(np.atleast_3d(open_container(path).raster().pixels), np.dstack(values))


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.nii.gz", "SimpleITK", "volumes"), ("a.tif", "rasterio", "maps"), ("a.mp4", "av", "video")],
)
def test_a_missing_extra_is_one_line_that_names_it(name, library, extra, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    path = save_tiff(tmp_path / name, LABELS[0], extratags=[(33922, "d", 6, (0, 0, 0, 5, 5, 0), True)])
    with pytest.raises(
        MissingDependencyError, match=rf"^[^\n]*{name}: .*extra '{extra}'\. Run: pip install {library}$"
    ):
        open_container(path)


def test_a_picture_names_the_frames_that_it_leaves_out(tmp_path):
    frames = [Image.fromarray(draw_photo(seed)) for seed in range(3)]
    path = save(tmp_path / "a.gif", frames[0], save_all=True, append_images=frames[1:])
    assert open_container(path).left_out == "only the first of its 3 frames is read"
    assert open_container(save(tmp_path / "a.png", frames[0])).left_out is None


def test_numbered_pictures_are_channels_only_in_nnunets_folders(tmp_path):
    photo = draw_photo()
    for folder, count in (("frames", 2), ("imagesTr", 1)):
        files = [save(tmp_path / f"{folder}/a_000{channel}.png", photo[..., channel]) for channel in (0, 1)]
        assert len(found := gather_inputs(files)) == count
    assert np.array_equal(open_container(found[0].path, found[0].siblings).raster().pixels, photo[..., :2])


def test_the_sample_stacks(real_data):
    stack = open_container(real_data / "containers/stacks/images/hippocampus_003.tif")
    assert (len(stack), stack.shape, stack.spacing) == (12, (52, 35), None)
    with pytest.raises(InputError, match="31 planes"):
        open_container(real_data / "containers/stack-without-axes.tif")
    for name in ("imagej-channels.tif", "two-channels.tif"):
        assert open_container(real_data / "misread/images" / name).kind == "picture"
