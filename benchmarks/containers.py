"""Time and peak memory of `predict` on a large scene or a long video, beside reading and writing it without a model.

python benchmarks/containers.py scene MODEL --side 30000
python benchmarks/containers.py video MODEL CLIP --repeats 1 10
"""

import argparse
import tempfile
from pathlib import Path

from command import Cost, cost_of

# Files are made and copied in other processes, since a child's peak memory starts at its parent's.
_CALL = (
    "-cimport sys; sys.path.insert(0, sys.argv[1]); import containers; getattr(containers, sys.argv[2])(*sys.argv[3:])"
)


def draw_scene(path: str, side: str) -> None:
    """Bright roofs on dark ground, in one 16-bit band, with a strip of no-data."""
    import numpy as np
    import rasterio

    rows, columns = np.mgrid[:512, : int(side)]
    band = (400 + (rows * 7 + columns * 3) % 64 + 1200 * ((rows % 256 < 30) & (columns % 256 < 40))).astype(np.uint16)
    band[:, :300] = 0
    place = {"crs": "EPSG:32616", "transform": rasterio.Affine(0.5, 0, 733600, 0, -0.5, 3725000), "nodata": 0}
    layout = {"count": 1, "dtype": "uint16", "tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
    with rasterio.open(path, "w", "GTiff", int(side), int(side), **place, **layout) as file:
        for top in range(0, file.height, len(band)):
            part = band[: file.height - top]
            file.write(part, 1, window=((top, top + len(part)), (0, file.width)))


def copy_scene(path: str, copy: str) -> None:
    import rasterio.shutil

    rasterio.shutil.copy(path, copy, tiled=True, compress="deflate", zlevel=1, bigtiff="yes")


def repeat_video(path: str, longer: str, repeats: str) -> None:
    import av

    with av.open(longer, "w") as target:
        for repeat in range(int(repeats)):
            with av.open(path) as source:
                video = source.streams.video[0]
                stream = target.streams.video[0] if repeat else target.add_stream_from_template(video)
                for packet in (packet for packet in source.demux(video) if packet.size):
                    packet.pts += repeat * video.duration
                    packet.dts += repeat * video.duration
                    packet.stream = stream
                    target.mux(packet)


def copy_video(path: str, copy: str) -> None:
    import av

    with av.open(path) as source, av.open(copy, "w") as target:
        video = source.streams.video[0]
        stream = target.add_stream("libx264", video.average_rate, options={"preset": "superfast"})
        stream.width, stream.height = video.width, video.height
        for frame in source.decode(video):
            target.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), format="rgb24")))
        target.mux(stream.encode(None))


def _call(function: str, *arguments: object) -> Cost:
    return cost_of(Path(__file__).parent, function, *arguments, program=_CALL)


def _report(title: str, ours: Cost, copying: Cost) -> None:
    ratio = ours.seconds / copying.seconds
    print(
        f"{title}: {ours.seconds:.0f} s, {ratio:.1f} times a plain copy's; {ours.megabytes / 1000:.2f} GB", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=("scene", "video"))
    parser.add_argument("model", help="for a scene, a model that was trained on maps of one band")
    parser.add_argument("clip", nargs="?", help="an MP4 file")
    parser.add_argument("--side", type=int, default=30_000)
    parser.add_argument("--repeats", type=int, nargs="+", default=[1, 10])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if args.kind == "scene":
            _call("draw_scene", scene := root / "scene.tif", args.side)
            ours = cost_of("predict", args.model, scene, "--out", root / "found", "--write", "masks")
            _report(f"{args.side:,} × {args.side:,} pixels", ours, _call("copy_scene", scene, root / "copy.tif"))
            return
        for repeats in args.repeats:
            _call("repeat_video", args.clip, video := root / f"{repeats}.mp4", repeats)
            ours = cost_of(
                "predict", args.model, video, "--out", out := root / f"found-{repeats}", "--write", "overlays"
            )
            frames = len((out / "images.csv").read_text().splitlines()) - 1
            title = f"{frames:,} frames, {frames / ours.seconds:.0f} a second with the start"
            _report(title, ours, _call("copy_video", video, root / "copy.mp4"))


if __name__ == "__main__":
    main()
