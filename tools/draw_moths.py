"""Draws the demo's data: moths on bark, in the bark's own colours, with a grain that runs another way."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

SIZE = 320
BARKS = (
    ((38, 28, 20), (112, 88, 62), (196, 180, 150)),
    ((28, 36, 24), (92, 108, 66), (190, 198, 158)),
    ((40, 38, 40), (124, 118, 112), (222, 216, 204)),
)
# Half a moth seen from above, head up, in units of half its wingspan.
OUTLINE = np.array([
    (0, -0.50), (0.07, -0.47), (0.11, -0.33), (0.45, -0.48), (0.85, -0.56), (1.0, -0.46), (0.92, -0.18), (0.74, 0.06),
    (0.58, 0.10), (0.68, 0.30), (0.56, 0.52), (0.32, 0.58), (0.12, 0.38), (0.08, 0.56), (0, 0.66),
])  # fmt: skip


def grain(generator: np.random.Generator, angle: float) -> np.ndarray:
    """Noise of unit variance, streaked along `angle`."""
    noise = generator.standard_normal((3, 2 * SIZE, 2 * SIZE))
    layers = [
        ndimage.gaussian_filter(layer, (3 * scale, scale)) * scale
        for layer, scale in zip(noise, (0.8, 2, 5), strict=True)
    ]
    streaks = ndimage.rotate(sum(layers), angle, reshape=False, order=1)[SIZE // 2 : -SIZE // 2, SIZE // 2 : -SIZE // 2]
    return (streaks - streaks.mean()) / streaks.std()


def moth(generator: np.random.Generator) -> np.ndarray:
    half = OUTLINE + generator.normal(0, 0.025, OUTLINE.shape)
    points = np.concatenate([half, half[::-1] * (-1, 1)]) @ (1, 1j)
    span = generator.uniform(0.2, 0.33) * SIZE
    centre = generator.uniform(1.05 * span, SIZE - 1.05 * span, 2) @ (1, 1j)
    points = points * span * np.exp(1j * generator.uniform(-np.pi, np.pi)) + centre
    mask = Image.new("L", (SIZE, SIZE))
    ImageDraw.Draw(mask).polygon([(point.real, point.imag) for point in points], fill=255)
    return ndimage.gaussian_filter(np.array(mask, float), 2) > 127


def draw(generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    mask, angle = moth(generator), generator.uniform(-12, 12)
    turned = angle + generator.choice((-1, 1)) * generator.uniform(35, 90)
    shade = np.where(mask, grain(generator, turned), grain(generator, angle))
    bark = np.array(BARKS[generator.integers(len(BARKS))])
    image = np.stack([np.interp(shade, (-2.2, 0, 2.2), channel) for channel in bark.T], axis=-1)
    return image.astype(np.uint8), mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root, generator = parser.parse_args().folder, np.random.default_rng(0)
    for part, count in (("train", 48), ("new", 8)):
        for kind in ("images", "masks"):
            (root / part / kind).mkdir(parents=True)
        for index in range(count):
            image, mask = draw(generator)
            Image.fromarray(image).save(root / part / "images" / f"{part}-{index:02}.jpg", quality=92)
            Image.fromarray(mask).save(root / part / "masks" / f"{part}-{index:02}.png")


if __name__ == "__main__":
    main()
