"""Volumes, stacks and maps pair with their labels, and each slice of a volume is a sample."""

import numpy as np
import pytest
import tifffile

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Ledger, Manifest, find_layout
from sam_isa_plugins.io.inputs import find_containers
from support.annotations import write_json
from support.containers import NORTH, UTM, WEST, draw_volume, itk_image, save_dicom, save_map, save_volume
from support.layouts import inspect, square
from support.pictures import draw_photo, save

VOLUMES = [draw_volume(seed) for seed in range(3)]
NAMES = ["background", "head", "body"]


def labels_by_volume(found):
    samples = sorted(found.manifest.pairs, key=lambda sample: (sample.image, sample.frame))
    return np.reshape([sample.labels(found.manifest.classes) for sample in samples], (3, 6, 20, 16))


def check_volumes(found):
    splits = found.manifest.splits
    assert (len(splits["train"]), len(splits["val"]), len({sample.image for sample in splits["val"]})) == (12, 6, 1)
    assert labels_by_volume(found).sum(axis=(1, 2, 3)).tolist() == [labels.sum() for _, labels in VOLUMES]
    for sample in splits["val"]:
        labels, pixels = sample.labels(found.manifest.classes), sample.raster().pixels
        assert np.array_equal(labels, (np.atleast_3d(pixels)[..., 0] - 100) // 300)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/c#.nii.gz", "labels/c#.nrrd"),
        ("case_#/imaging.nii.gz", "case_#/segmentation.nii.gz"),
        ("#/ct.nii", "#/seg.nii"),
        ("p#.nii.gz", "p#_gt.nii.gz"),
        ("images/p#", "labels/p#.nii.gz"),
        ("p#/dicom", "p#/mask.nii.gz"),
        ("p#", "p#/mask.nii.gz"),
    ],
)
def test_volumes_and_dicom_series_in_their_usual_layouts(image, mask, tmp_path):
    for name, (voxels, labels) in zip(("anna", "bo", "cy") if "/ct" in image else "123", VOLUMES, strict=True):
        (save_volume if "." in image else save_dicom)(tmp_path / image.replace("#", name), itk_image(voxels))
        save_volume(tmp_path / mask.replace("#", name), labels)
    found = inspect(tmp_path, classes=NAMES)
    check_volumes(found)
    assert {item.path for item in found.ledger.used if not item.entry} == set(tmp_path.rglob("*.*"))


def test_nnunet_with_a_file_for_each_channel(tmp_path):
    root = tmp_path / "set"
    for number, (voxels, labels) in enumerate(VOLUMES):
        save_volume(root / f"labelsTr/c_00{number}.nii.gz", labels)
        for channel in range(2):
            save_volume(root / f"imagesTr/c_00{number}_000{channel}.nii.gz", voxels // (1 + channel))
    save_volume(root / "imagesTs/d_000_0000.nii.gz", voxels)
    write_json(root / "dataset.json", dict(labels=dict(background=0, head=1, body=2)))
    found = inspect(root)
    check_volumes(found)
    pixels = found.manifest.pairs[0].raster().pixels
    assert np.array_equal(pixels[..., 1], pixels[..., 0] // 2)
    assert found.manifest.classes.names == ("background", "head", "body")
    assert found.left_out == [f"{root / 'imagesTs'}: 1 without labels (d_000_0000.nii.gz)"]
    found.manifest.save(tmp_path / "manifest.json")
    assert Manifest.read(tmp_path / "manifest.json") == found.manifest


def test_nnunet_in_two_dimensions(tmp_path):
    photos = [draw_photo(seed, (24, 32)) for seed in range(3)]
    for number, photo in enumerate(photos):
        save(tmp_path / f"labelsTr/c_{number}.png", square(4) // 255)
        for channel in range(2):
            save(tmp_path / f"imagesTr/c_{number}_000{channel}.png", photo[..., channel])
    samples = sorted(inspect(tmp_path).manifest.pairs, key=str)
    assert np.array_equal([sample.pixels()[..., :2] for sample in samples], np.array(photos)[..., :2])


def test_a_stack_that_does_not_name_its_axis_is_a_question(tmp_path):
    for folder, kind in (("images", 0), ("masks", 1)):
        (tmp_path / folder).mkdir()
        for number, volume in enumerate(VOLUMES):
            tifffile.imwrite(tmp_path / f"{folder}/{number}.tif", volume[kind], photometric="minisblack")
    with pytest.raises(InputError, match=r"images/0\.tif: .*--stack"):
        inspect(tmp_path)
    check_volumes(inspect(tmp_path, stack="depth", classes=NAMES))


def test_a_stack_of_masks_for_one_picture_is_refused(tmp_path):
    save(tmp_path / "images/a.png", draw_photo(shape=(20, 16)))
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "masks/a.tif", VOLUMES[0][1], imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(InputError, match=r"a\.tif: has 6 slices, but its image"):
        inspect(tmp_path)


def test_predict_takes_a_series_as_one_input_however_it_is_given(tmp_path):
    slices = save_dicom(tmp_path / "scans/anna", itk_image(VOLUMES[0][0]))
    for given in ([tmp_path / "scans"], [tmp_path / "scans/anna"], slices):
        (found,) = find_containers(given, lambda path: False, ledger := Ledger()).values()
        assert found.stem == "anna" and {item.path for item in ledger.used} == set(slices) and not ledger.lines()


def outline(tile):
    """A square of 8 pixels, which lies further to the right in each tile. The tiles are 16 m wide."""
    left, top = WEST + 16 * tile + 1 + tile, NORTH - 2
    ring = [[left, top], [left + 4, top], [left + 4, top - 4], [left, top - 4], [left, top]]
    return dict(type="Feature", properties={}, geometry=dict(type="Polygon", coordinates=[ring]))


def write_outlines(path, tiles):
    crs = dict(type="name", properties=dict(name=UTM))
    write_json(path, dict(type="FeatureCollection", crs=crs, features=list(map(outline, tiles))))


@pytest.mark.parametrize("labels", ["by the stem's end", "misnumbered", "one file", "one raster"])
def test_maps_pair_with_their_labels_by_place(labels, tmp_path):
    expected = [square(2 + 2 * tile) // 255 * (tile != 1) for tile in range(4)]
    for tile in range(4):
        save_map(tmp_path / f"images/scene_{tile}.tif", draw_photo(tile, (24, 32)), west=WEST + 16 * tile)
        if labels in ("by the stem's end", "misnumbered"):
            number = {0: 2, 2: 0}.get(tile, tile) if labels == "misnumbered" else tile
            write_outlines(tmp_path / f"labels/roofs_{number}.geojson", [tile] * (tile != 1))
    if labels == "one file":
        write_outlines(tmp_path / "town.geojson", (0, 2, 3))
    elif labels == "one raster":
        save_map(tmp_path / "labels/town.tif", np.hstack(expected))
    found = inspect(tmp_path)
    samples = sorted(found.manifest.pairs, key=str)
    assert np.array_equal([sample.labels(found.manifest.classes) for sample in samples], expected)
    assert not found.left_out


@pytest.mark.parametrize(("name", "library", "files"), [("buildings", "rasterio", 140), ("stacks", "tifffile", 6)])
def test_real_containers_are_used_whole(name, library, files, real_data):
    pytest.importorskip(library)
    summary = inspect(real_data / "containers" / name).ledger.summary()
    assert summary.startswith(f"{files} files: {files} used, 0 left out")


def test_some_real_tiles_never_take_the_labels_of_an_absent_neighbour(real_data):
    pytest.importorskip("rasterio")
    root = real_data / "containers/buildings"
    some = sorted((root / "images").iterdir())[::3]
    pairs = find_layout(root / "images", labels=root / "labels", only=some).pairs
    assert [pair.mask.stem[-14:] for pair in pairs] == [image.stem[-14:] for image in some]
