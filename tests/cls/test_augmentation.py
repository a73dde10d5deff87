"""What the shipped recipes do to a training picture."""

import functools
import importlib
import random

import cv2
import numpy as np
import pytest
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from PIL import Image, ImageEnhance, ImageOps

from sam_isa_plugins.engine.config.loading import SHIPPED_CONFIGS, datasets_in

PACKAGES = {"mmpretrain": "cls", "mmseg": "seg", "mmdet": "det"}
# Reading, packing and resizing flatten nothing, and the last would take most of the time.
LEFT_OUT = ("Remember", "Load", "Read", "Pack", "Resize", "RandomChoiceResize")


def picture(seed):
    """Smooth and in colour like a photograph, from dim to bright."""
    generator = np.random.default_rng(seed)
    low = generator.uniform(0, 70)
    coarse = generator.uniform(low, generator.uniform(170, 255), (12, 12, 3)).astype(np.uint8)
    return cv2.resize(coarse, (224, 224))


@functools.cache
def shipped_augmentations():
    """One config's name for each distinct training pipeline. Only files that set a pipeline are read."""
    found = {}
    for path in sorted(SHIPPED_CONFIGS.rglob("*.py")):
        if "train_pipeline" in path.read_text():
            cfg = Config.fromfile(path)
            steps = cfg.get("train_pipeline") or datasets_in(cfg.train_dataloader)[0]["pipeline"]
            found[path.stem] = [step for step in steps if not step["type"].startswith(LEFT_OUT)]
    return found


def built(name):
    is_detector, is_segmenter = "coco" in name or "dino_" in name, name.startswith(("masks", "fast"))
    scope = "mmdet" if is_detector else "mmseg" if is_segmenter else "mmpretrain"
    importlib.import_module(f"sam_isa_plugins.{PACKAGES[scope]}")
    with DefaultScope.overwrite_default_scope(scope):
        return Compose(shipped_augmentations()[name])


def test_no_shipped_augmentation_flattens_more_than_one_picture_in_a_hundred():
    assert {"imagenet", "isa-deit-small-p16_8xb128-300e_in1k", "masks_1024x1024"} <= shipped_augmentations().keys()
    for name, steps in shipped_augmentations().items():
        pipeline, count = built(name), 600 if "RandAugment" in str(steps) else 30
        np.random.seed(0), random.seed(0)
        fields = {"img_shape": (224, 224), "seg_fields": [], "gt_seg_map": np.zeros((224, 224), np.uint8)}
        samples = ({"img": picture(seed), **fields} for seed in range(count))
        flat = sum(pipeline(sample)["img"][::4, ::4].std((0, 1)).max() < 1 for sample in samples)
        assert flat <= count / 100, f"{name} flattens {flat} of {count}"


@pytest.mark.cross_section
def test_the_vit_recipes_operations_are_those_of_big_vision_at_level_10():
    (augment,) = (step for step in built("imagenet").transforms if type(step).__name__ == "RandAugment")
    operations = {type(operation).__name__: operation for operation in augment}
    image = picture(0)
    rgb = Image.fromarray(image[..., ::-1])
    expected = {
        "Posterize": ImageOps.posterize(rgb, 4),
        "Solarize": rgb,
        "SolarizeAdd": rgb.point(lambda value: value + 110 * (value < 128)),
        "Invert": ImageOps.invert(rgb),
        "Brightness": ImageEnhance.Brightness(rgb).enhance(1.9),
        "Contrast": ImageEnhance.Contrast(rgb).enhance(1.9),
        "ColorTransform": ImageEnhance.Color(rgb).enhance(1.9),
    }
    assert len(list(augment)) == 16
    for _ in range(8):  # None is skipped or reversed by chance.
        for name, right in expected.items():
            np.testing.assert_allclose(operations[name]({"img": image})["img"][..., ::-1] / 1, right, atol=2)
        assert operations["Rotate"]({"img": image})["img"][0, 0].tolist() == [128] * 3
