import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Intensity
from sam_isa_plugins.io.containers import gather_inputs, open_container
from sam_isa_plugins.io.containers.volumes import volume as volume_module
from sam_isa_plugins.io.intensity_of_set import settle_intensity
from support.containers import cut_short, draw_volume, itk_image, save_dicom, save_volume

sitk = pytest.importorskip("SimpleITK")
VOXELS, LABELS = draw_volume()
MR = Intensity(percentiles=(0.5, 99.5), neighbours=True)
TILTED = np.array([[np.cos(0.3), -np.sin(0.3), 0], [np.sin(0.3), np.cos(0.3), 0], [0, 0, 1]])


def slices_of(container):
    return np.stack([container.raster(frame).pixels for frame in range(len(container))])


def labels_of(container, mask):
    return np.stack([container.read_labels(mask, frame).pixels for frame in range(len(container))])


def threshold_into(folder, container):
    """Stands in for a model: the result is 1 wherever the volume is bright."""
    path = folder / container.result_name("result")
    with container.writing(path, np.uint8) as write:
        for plane in container.planes(MR):
            write(plane, container.raster(plane.frame).pixels > 300)
    return path


def in_space_of(reference, path):
    placed = sitk.Resample(sitk.ReadImage(str(path)), reference, interpolator=sitk.sitkNearestNeighbor)
    return sitk.GetArrayFromImage(placed)


@given(
    order=st.permutations(range(3)),
    flips=st.tuples(*[st.booleans()] * 3),
    suffix=st.sampled_from([".nii", ".nii.gz", ".nrrd", ".mha"]),
    direction=st.sampled_from([np.eye(3), TILTED]),
)
def test_the_order_of_axes_on_disk_changes_nothing(tmp_path_factory, order, flips, suffix, direction):
    folder, original = tmp_path_factory.mktemp("turned"), itk_image(VOXELS, direction=direction)
    turned = sitk.Flip(sitk.PermuteAxes(original, order), flips)
    container = open_container(save_volume(folder / f"a{suffix}", turned))
    assert np.array_equal(slices_of(container), VOXELS)
    assert container.spacing == pytest.approx((1.0, 0.9, 0.8), abs=1e-5)
    mask = save_volume(folder / "mask.nii", itk_image(LABELS, direction=direction))
    assert np.array_equal(labels_of(container, mask), LABELS)

    result = threshold_into(folder, container)
    written = sitk.ReadImage(str(result))
    assert result.name == f"result{suffix}" and written.GetSize() == turned.GetSize()
    for fact in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(written, fact)() == pytest.approx(getattr(turned, fact)(), abs=1e-4)
    assert np.array_equal(in_space_of(original, result), LABELS > 0)


def test_thick_sagittal_slices_stay_slices_with_the_head_up(tmp_path):
    container = open_container(save_volume(tmp_path / "a.nii", itk_image(VOXELS, spacing=(4, 1, 1))))
    assert container.spacing == (4, 1, 1)
    assert np.array_equal(container.raster(3).pixels, VOXELS[::-1, :, 3])


def test_slices_are_scaled_for_the_volume_and_seen_with_their_neighbours(tmp_path):
    container = open_container(save_volume(tmp_path / "a.nii.gz", VOXELS))
    assert settle_intensity([container.brightness(container.raster(0), None, None)], Intensity()) == MR
    expected = np.interp(VOXELS, np.percentile(VOXELS, (0.5, 99.5)), (0, 255))
    for plane, frames in zip(
        container.planes(MR), [(0, 0, 1), *(range(z, z + 3) for z in range(4)), (4, 5, 5)], strict=True
    ):
        np.testing.assert_allclose(plane.pixels, np.dstack(expected[list(frames)]), atol=1.01)
        assert np.array_equal(plane.pixels, container.pixels(plane.frame, MR))
        assert np.array_equal(plane.shown, container.pixels(plane.frame, MR.for_display))
        assert plane.pixel_size == pytest.approx(0.8 * 0.9)


def test_ct_keeps_its_units_in_a_window_around_what_is_labelled(tmp_path):
    scan = np.choose(LABELS, [-1000, 40, 80]).astype(np.int16)
    with_bone = np.where(np.arange(16) > 12, np.int16(1500), scan)
    mask = save_volume(tmp_path / "mask.nii", LABELS)
    containers = [open_container(save_volume(tmp_path / f"{n}.nii", one)) for n, one in enumerate((scan, with_bone))]
    intensity = settle_intensity([one.brightness(one.raster(0), None, mask) for one in containers], Intensity())
    assert intensity == Intensity(span=(-140, 260), neighbours=True, unit="HU")
    for container in containers:
        assert set(container.pixels(2, intensity)[LABELS[2] == 1, 1]) == {180 * 256 // 401}
        assert not any(plane.remark for plane in container.planes(intensity))
    assert "Hounsfield" in next(open_container(save_volume(tmp_path / "mr.nii", VOXELS)).planes(intensity)).remark


def test_channels_come_from_a_fourth_axis_or_from_a_file_each(tmp_path):
    second = VOXELS[::-1] * 7
    joined = save_volume(tmp_path / "joined.nii.gz", sitk.JoinSeries([itk_image(VOXELS), itk_image(second)]))
    files = [
        save_volume(tmp_path / f"imagesTr/case_{case}_000{channel}.nii.gz", one)
        for case in (1, 2)
        for channel, one in enumerate((VOXELS, second))
    ]
    first, other = gather_inputs(files)
    assert (first.stem, other.stem, first.files) == ("case_1", "case_2", tuple(files[:2]))
    for container in (open_container(joined), open_container(first.path, first.siblings)):
        assert np.array_equal(slices_of(container), np.stack([VOXELS, second], 3))
        rgb = np.stack([plane.pixels for plane in container.planes(MR)])
        np.testing.assert_allclose(rgb[::-1, ..., 0], rgb[..., 1], atol=1)
    assert sitk.ReadImage(str(tmp_path / "joined.nii.gz")).GetDimension() == 4
    files[3].unlink()
    lacking = gather_inputs(files[:3])[1]
    with pytest.raises(InputError, match=r"case_2_0001\.nii\.gz: can't be read: No such file"):
        open_container(lacking.path, lacking.siblings).raster(0)


def test_a_cropped_mask_is_placed_and_a_misplaced_one_refused(tmp_path):
    container = open_container(save_volume(tmp_path / "a.nii", VOXELS))
    cropped = itk_image(LABELS)[1:12, 1:15, 1:4]
    assert np.array_equal(labels_of(container, save_volume(tmp_path / "a.seg.nrrd", cropped)), LABELS)
    cropped.SetOrigin((500, 0, 0))
    with pytest.raises(InputError, match=r"far\.nii: by its coordinates it lies outside"):
        container.read_labels(save_volume(tmp_path / "far.nii", cropped), 0)
    with pytest.raises(InputError, match=r"bare\.nii: .* another origin, spacing or direction"):
        container.read_labels(save_volume(tmp_path / "bare.nii", sitk.GetImageFromArray(LABELS)), 0)


@pytest.mark.parametrize(("orientation", "suffix"), [("LPS", ".dcm"), ("PIR", "")])
def test_a_dicom_series_is_the_same_volume_and_its_result_names_no_patient(orientation, suffix, tmp_path):
    original = itk_image(VOXELS, direction=TILTED)
    files = save_dicom(tmp_path / "case", sitk.DICOMOrient(original, orientation), suffix=suffix)
    assert b"PATIENT^NAME" in files[0].read_bytes()
    (found,) = gather_inputs(files)
    assert (found.path, found.stem, set(found.files)) == (tmp_path / "case", "case", set(files))
    for container in (open_container(found.path), open_container(files[2])):
        assert np.array_equal(slices_of(container), VOXELS)
    result = threshold_into(tmp_path, container)
    assert np.array_equal(in_space_of(original, result), LABELS > 0)
    assert b"PATIENT" not in gzip.decompress(result.read_bytes())


def test_no_text_from_a_header_reaches_the_result(tmp_path):
    image = itk_image(VOXELS)
    image.SetMetaData("patient", "PATIENT^NAME")
    path = save_volume(tmp_path / "a.nrrd", image)
    assert b"PATIENT" in path.read_bytes()
    assert b"PATIENT" not in threshold_into(tmp_path, open_container(path)).read_bytes()


def test_two_series_in_one_folder_stay_apart(tmp_path):
    files = [save_dicom(tmp_path, itk_image(VOXELS + number), series=f"1.2.826.0.1.{number}") for number in (1, 2)]
    for number, found in enumerate(gather_inputs([*files[0], *files[1]]), 1):
        assert np.array_equal(slices_of(open_container(found.path)), VOXELS + number)
    assert number == 2
    with pytest.raises(InputError, match="holds 2 DICOM series"):
        open_container(tmp_path)


def test_contours_beside_a_series_are_no_slice_of_it(tmp_path):
    files = save_dicom(tmp_path, itk_image(VOXELS))
    (contours := tmp_path / "contours.dcm").write_bytes(bytes(128) + b"DICM" + b"1.2.840.10008.5.1.4.1.1.481.3")
    (found,) = gather_inputs([*files, contours])
    assert set(found.files) == set(files) and len(open_container(found.path)) == 6


def test_a_missing_slice_is_named_by_its_neighbours(tmp_path):
    files = save_dicom(tmp_path / "case", itk_image(VOXELS))
    files[3].unlink()
    with pytest.raises(InputError, match=f"case: a slice is missing.*{files[2].name} and {files[4].name} are 2 mm"):
        open_container(tmp_path / "case")


@pytest.mark.parametrize("kept", [0.02, 0.8])
def test_a_damaged_slice_is_named(kept, tmp_path):
    damaged = cut_short(save_dicom(tmp_path / "case", itk_image(VOXELS))[0], kept)
    with pytest.raises(InputError, match=rf"^[^\n]*{damaged.name}: [^\n]+$"):
        open_container(tmp_path / "case").raster(0)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [0.01, 0.9])
def test_a_truncated_volume_gets_one_line_with_its_name(suffix, kept, tmp_path):
    path = cut_short(save_volume(tmp_path / f"a{suffix}", VOXELS), kept)
    with pytest.raises(InputError, match=rf"^[^\n]*a{suffix}: [^\n]+$"):
        open_container(path).raster(0)


def test_the_limit_is_applied_to_the_header(tmp_path):
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 1000 1000 1001\nendian: little\nencoding: raw\n\n"
    (tmp_path / "huge.nrrd").write_text(header)
    with pytest.raises(InputError, match=r"huge\.nrrd: larger than the limit of 1,000,000,000 voxels"):
        open_container(tmp_path / "huge.nrrd")


def test_slices_drawn_at_random_decode_a_volume_only_a_few_times(tmp_path, monkeypatch):
    monkeypatch.setattr(volume_module, "STORE", type(volume_module.STORE)(capacity=0))
    paths = [save_volume(tmp_path / f"{number}.nii.gz", VOXELS + number) for number in range(5)]
    reads, read = [], sitk.ReadImage
    monkeypatch.setattr(sitk, "ReadImage", lambda path, **options: reads.append(path) or read(path, **options))
    for number, frame in np.random.default_rng(0).integers(0, 5, (200, 2)).tolist():
        assert np.array_equal(open_container(paths[number]).raster(frame).pixels, VOXELS[frame] + number)
    assert len(reads) <= 3 * len(paths)
