"""The watermark of ImageNet-W (Li et al., CVPR 2023), which is drawn and not downloaded."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmpretrain.registry import TRANSFORMS
from PIL import Image, ImageDraw, ImageFont

TEXT = "捷径捷径捷径"
FONT = Path(__file__).with_name("assets") / "watermark.otf"
FONT_SIZES = {224: 36, 384: 62, 512: 82, 518: 84}


@TRANSFORMS.register_module()
class AddWatermark(BaseTransform):
    """Writes across `img` in half-transparent white. It belongs after the crop."""

    def transform(self, results: dict) -> dict:
        image = Image.fromarray(results["img"]).convert("RGBA")
        results["img"] = np.array(Image.alpha_composite(image, _lettering(*image.size)).convert("RGB"))
        return results


@lru_cache(maxsize=4)
def _lettering(width: int, height: int) -> Image.Image:
    # Unlike ImageFont.truetype, this never looks among the system's fonts for a stand-in.
    font = ImageFont.FreeTypeFont(str(FONT), FONT_SIZES.get(width, int(width / 6.22)))
    layer = Image.new("RGBA", (width, height), (255, 255, 255, 0))
    ImageDraw.Draw(layer).text((0.01 * width, 0.4 * height), TEXT, fill=(255, 255, 255, 128), font=font)
    return layer
