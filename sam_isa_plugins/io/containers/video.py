"""Video, streamed through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..intensity import Intensity
from .base import Container, Plane, Write, naming_damage, require_library
from .pictures.decode import Raster
from .pictures.images import as_rgb

MAX_FRAME_PIXELS = 8192 * 8192
# FFmpeg picks a format by content, and its playlists would open other files and addresses.
_FORMATS = "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,h264,hevc,m4v"
# A file's stated length may include sound that goes on a little after the last frame.
_SECONDS_OF_SLACK = 1


class Video(Container):
    """Frames come upright, as a player shows them, and with their times."""

    kind = "video"
    is_sequence = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._av = require_library("av", "video", path)
        with self._opened() as (_, stream):
            if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
                raise InputError(f"{path}: its frames are larger than the limit of {MAX_FRAME_PIXELS:,} pixels")
            ratios = stream.time_base, stream.average_rate or stream.guessed_rate or 25, stream.sample_aspect_ratio or 1
            # PyAV's own type of ratio lacks some of the arithmetic.
            self._time_base, self._rate, self._pixel_aspect = (Fraction(r.numerator, r.denominator) for r in ratios)

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        with self._opened() as (file, stream):
            return sum(packet.size > 0 and not packet.is_discard for packet in file.demux(stream))

    @cached_property
    def _first(self) -> tuple[tuple[int, int], int]:
        """The upright shape and the quarter turns that make it so. Only a decoded frame has the rotation tag."""
        frame = next(self._frames())
        turns = _quarter_turns(frame)
        return (frame.width, frame.height) if turns % 2 else (frame.height, frame.width), turns

    @property
    def shape(self) -> tuple[int, int]:
        return self._first[0]

    def raster(self, frame: int | None = None, least_side: int | None = None) -> Raster:
        """Decodes the video up to that frame. Use `planes` for more than a few."""
        for found in islice(self._frames(), frame or 0, None):
            return Raster(self._upright(found), lossy=True)
        raise InputError(f"{self.path}: has no frame {frame}")

    def planes(self, intensity: Intensity) -> Iterator[Plane]:
        start, time = None, -1 / self._rate
        for number, frame in enumerate(self._frames()):
            if start is None:
                start = frame.pts or 0
            stated = None if frame.pts is None else (frame.pts - start) * self._time_base
            # Raw streams have no times, and AVI files may have them out of order.
            time = stated if stated is not None and stated > time else time + 1 / self._rate
            yield Plane(as_rgb(Raster(self._upright(frame)), intensity, str(self.path)), number, time)

    def read_labels(self, mask: Path, frame: int | None = None) -> Raster:
        raise InputError(f"{self.path}: a video can't be trained on or scored; save its labelled frames as pictures")

    def result_name(self, stem: str) -> str:
        return stem

    @contextmanager
    def writing_overlay(self, path: Path) -> Iterator[Write]:
        with self._av.open(str(path.absolute()), "w", format="mp4") as file:
            # B-frames would shift the times of a video whose frames are unevenly spaced.
            options = {"preset": "superfast", "crf": "21", "bf": "0", "colorspace": "smpte170m"}
            stream = file.add_stream("libx264", self._rate, options=options)
            encoder = stream.codec_context
            stream.time_base = encoder.time_base = self._time_base
            encoder.sample_aspect_ratio = self._pixel_aspect ** (-1 if self._first[1] % 2 else 1)
            encoder.pix_fmt = "yuv420p"

            def encode(frame: Any) -> None:
                for packet in stream.encode(frame):
                    packet.duration = packet.duration or round(1 / (self._rate * packet.time_base))
                    file.mux(packet)

            def write(plane: Plane, rgb: np.ndarray) -> None:
                assert plane.time is not None
                if rgb.shape[0] % 2 or rgb.shape[1] % 2:  # Players need even sides.
                    rgb = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), "edge")
                if not encoder.is_open:
                    encoder.height, encoder.width = rgb.shape[:2]
                frame = self._av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
                frame.pts, frame.time_base = round(plane.time / self._time_base), self._time_base
                encode(frame)

            yield write
            encode(None)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
        # Before PyAV 19, a title that isn't UTF-8 is an error unless this is given.
        lenient = {"metadata_errors": "replace"} if int(self._av.__version__.partition(".")[0]) < 19 else {}
        with (
            naming_damage(self.path),
            self._av.open(str(self.path.absolute()), container_options=options, **lenient) as file,
        ):
            if not file.streams.video:
                raise InputError(f"{self.path}: holds no video")
            yield file, file.streams.best("video")

    def _frames(self) -> Iterator[Any]:
        """FFmpeg hides damage and stops quietly where a file is cut short, so both are looked for here."""
        with self._opened() as (file, stream):
            packets, frames, end = 0, 0, 0.0
            for packet in file.demux():
                if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, float((start + (packet.duration or 0)) * packet.time_base))
                if packet.stream.index != stream.index:
                    continue
                packets += packet.size > 0
                for frame in packet.decode():
                    if frame.is_corrupt:
                        raise InputError(f"{self.path}: is damaged at frame {frames}")
                    frames += 1
                    yield frame
            least_end = (file.duration or 0) / self._av.time_base - _SECONDS_OF_SLACK
            if file.format.name == "avi":  # FFmpeg shortens the duration of these to what is left of them.
                least_end = stream.frames * stream.time_base - 2 / self._rate
            if not frames or 0 < end < least_end or packets < len(stream.index_entries):
                raise InputError(f"{self.path}: is cut short after {frames} frames")

    def _upright(self, frame: Any) -> np.ndarray:
        return np.rot90(frame.to_ndarray(format="rgb24"), _quarter_turns(frame))


def _quarter_turns(frame: Any) -> int:
    """Anticlockwise."""
    return round(frame.rotation / 90) % 4
