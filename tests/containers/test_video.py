import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest

from sam_isa_plugins.errors import InputError
from sam_isa_plugins.io import Intensity
from sam_isa_plugins.io.containers import open_container
from support.containers import cut_short, save_video
from support.pictures import draw_photo

av = pytest.importorskip("av")
FRAMES = [draw_photo(seed, (32, 48)) for seed in range(6)]


def copy_as_overlay(path):
    container = open_container(path)
    with container.writing_overlay(overlay := path.with_name("overlay.mp4")) as write:
        for plane in container.planes(Intensity()):
            write(plane, plane.pixels)
    return overlay


def times_of(path):
    with av.open(str(path)) as file:
        return [frame.time for frame in file.decode(video=0)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_an_overlay_keeps_uneven_times(name, tmp_path):
    milliseconds = [0, 40, 70, 200, 240, 500]
    path = save_video(tmp_path / name, FRAMES, milliseconds)
    planes = list(open_container(path).planes(Intensity()))
    assert len(open_container(path)) == 6
    assert [(plane.frame, plane.time) for plane in planes] == [
        (n, Fraction(t, 1000)) for n, t in enumerate(milliseconds)
    ]
    assert times_of(copy_as_overlay(path)) == pytest.approx([time / 1000 for time in milliseconds])


@pytest.mark.parametrize(("stated", "rotation", "shown"), [("1", 0, 1), ("4/3", 0, 4 / 3), ("4/3", 90, 3 / 4)])
def test_an_overlay_keeps_the_shape_of_the_pixels(stated, rotation, shown, tmp_path):
    path = save_video(tmp_path / "a.mp4", FRAMES, rotation=rotation, pixel_aspect=Fraction(stated))
    with av.open(str(copy_as_overlay(path))) as file:
        assert float(file.streams.video[0].sample_aspect_ratio) == pytest.approx(shown)


def test_a_real_video_keeps_its_times(real_data, tmp_path):
    path = shutil.copyfile(real_data / "containers/bottles.mp4", tmp_path / "a.mp4")
    times = times_of(path)
    assert times_of(copy_as_overlay(path)) == pytest.approx([time - times[0] for time in times])


def test_a_tag_that_is_not_utf8_changes_nothing(tmp_path):
    path = save_video(tmp_path / "a.mp4", FRAMES)
    assert b"Lavf" in path.read_bytes()  # FFmpeg names itself in the tag `encoder`.
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xff\xe9vf"))
    assert len(list(open_container(path).planes(Intensity()))) == len(FRAMES)


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_frames_are_upright_as_a_player_shows_them(rotation, tmp_path):
    path = save_video(tmp_path / "a.mp4", FRAMES, rotation=rotation)
    shown = cv2.VideoCapture(str(path)).read()[1][..., ::-1].astype(int)
    assert np.abs(shown - np.rot90(FRAMES[0], rotation // 90)).mean() < 8
    for video in (open_container(path), open_container(copy_as_overlay(path))):
        assert video.shape == shown.shape[:2]
        assert np.abs(video.pixels(0, Intensity()) - shown).mean() < 8


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_broken_video_gets_one_line_with_its_name(name, options, kept, tmp_path):
    path = cut_short(save_video(tmp_path / name, FRAMES * 15, **options), kept)
    with pytest.raises(InputError, match=rf"^[^\n]*{name}: [^\n]+$"):
        list(open_container(path).planes(Intensity()))


def test_a_playlist_is_no_video(tmp_path):
    save_video(tmp_path / "other.mp4", FRAMES)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"list\.mp4: can't be read"):
        open_container(tmp_path / "list.mp4")
