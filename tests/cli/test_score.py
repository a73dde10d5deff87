import json
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest

from sam_isa_plugins.cli.main import main
from sam_isa_plugins.io import IGNORE, MaskClasses, save_labels
from sam_isa_plugins.measures import score_labels, score_map, summarise, summarise_classes
from support.pictures import EXACT_MASK_FORMS, VOC_COLOURS, draw_labels, paint, save


@pytest.fixture
def score(tmp_path):
    def run(*options, maps=tmp_path / "maps", masks=tmp_path / "masks"):
        status = main(["score", str(maps), str(masks), "--json", str(tmp_path / "out/scores.json"), *options])
        if status:
            return status
        scores = json.loads((tmp_path / "out/scores.json").read_text())
        run.images = scores.pop("images")
        return {key: value for key, value in scores.items() if key not in ("headline", "interval", "groups")}

    return run


def without_names(scores):
    """Black is the background where no class is named, which adds means without it."""
    return [value for key, value in scores.items() if not key.endswith("_foreground")]


def twice(labels):
    """Three values with one patch each would look like numbered objects."""
    return np.vstack([labels, labels])


def soft_map(seed):
    return cv2.GaussianBlur(draw_labels(seed=seed) * 250, (0, 0), 3)


@pytest.mark.parametrize(
    ("form", "protocol"),
    [("0-255", "authors"), *((form, "field") for form in ("0-1", "palette", "rgb red on white", "16-bit 0-1000"))],
)
def test_maps_score_as_the_functions_do(form, protocol, score, tmp_path):
    maps = [soft_map(3), (soft_map(4) > 100).astype(np.uint8)]  # The second is a very faint probability.
    for seed, levels in enumerate(maps):
        save(tmp_path / f"maps/{seed}.png", levels)
        EXACT_MASK_FORMS[form](tmp_path / f"masks/{seed}_mask", draw_labels(seed=seed))
    records = [score_map(levels, draw_labels(seed=seed) * 255, protocol) for seed, levels in enumerate(maps)]
    assert score("--protocol", protocol) == summarise(records, protocol)


@pytest.mark.parametrize("map_form", ["0-255", "0-1", "palette", "rgb dark red"])
@pytest.mark.parametrize("mask_form", ["0-255", "0-1", "palette", "rgb dark red", "jpeg"])
def test_two_class_masks_serve_as_maps(map_form, mask_form, score, tmp_path):
    EXACT_MASK_FORMS[map_form](tmp_path / "maps/a", draw_labels(seed=1))
    EXACT_MASK_FORMS[mask_form](tmp_path / "masks/a", draw_labels())
    assert score() == summarise([score_map(draw_labels(seed=1) * 255, draw_labels() * 255)])


@pytest.mark.parametrize("levels", [(100, 100), (30, 220), (0, 20), (3, 3)])
@pytest.mark.parametrize("foreground", [1, 255])
def test_maps_of_few_levels_are_still_probabilities(levels, foreground, score, tmp_path):
    flat = paint(draw_labels(seed=1), levels)
    save(tmp_path / "maps/a.png", flat)
    save(tmp_path / "masks/a.png", draw_labels() * foreground)
    assert score() == summarise([score_map(flat, draw_labels() * 255)])


def test_ignored_pixels_of_a_two_class_set(score, tmp_path):
    labels = draw_labels()
    labels[:30] = IGNORE
    save(tmp_path / "masks/a.png", labels)
    save(tmp_path / "maps/a.png", soft_map(1))
    assert score() == summarise([score_map(soft_map(1), (labels == 1) * np.uint8(255), valid=labels != IGNORE)])


@pytest.mark.parametrize("shown", [2, 3, 4])
@pytest.mark.parametrize("values", [(0, 1, 2, 3), (0, 85, 170, 255), sorted(VOC_COLOURS[:4].tolist()), "palette"])
def test_label_masks_even_with_a_class_that_no_true_mask_has(values, shown, score, tmp_path):
    predicted, labels = twice(draw_labels(4, seed=1)), twice(draw_labels(4)) % shown
    for folder, array in (("maps", predicted), ("masks", labels)):
        save(tmp_path / folder / "a.png", *((array, VOC_COLOURS) if values == "palette" else (paint(array, values),)))
    expected = summarise_classes([score_labels(predicted, labels, 4)], "abcd")
    assert score("--classes", *"abcd") == expected
    assert without_names(score()) == without_names(expected)


@pytest.mark.parametrize(
    "values", [(0, 1, 2, 3), (0, 85, 170, 255), ((0, 0, 0), (230, 40, 40), (230, 40, 230), (230, 230, 230))]
)
@pytest.mark.parametrize("shown", [3, 4])
@pytest.mark.parametrize("pattern", ["speckle", "ramps"])
def test_a_poor_models_labels_are_not_taken_for_shades(values, shown, pattern, score, tmp_path):
    labels = twice(draw_labels(4)) % shown
    ramps = np.indices(labels.shape).sum(0).clip(0, 60) % 20
    predicted = np.random.default_rng(0).integers(0, 4, labels.shape) if pattern == "speckle" else ramps.clip(8, 11) - 8
    for folder, array in (("maps", predicted), ("masks", labels)):
        save(tmp_path / folder / "a.png", paint(array, values))
    expected = summarise_classes([score_labels(predicted, labels, 4)], "abcd")
    assert without_names(score()) == without_names(expected)


def test_probability_maps_against_several_classes_need_a_decision(score, tmp_path, capsys):
    save(tmp_path / "maps/a.png", soft_map(0))
    save(tmp_path / "masks/a.png", draw_labels(3))
    assert score() == 2
    assert "has 3 classes" in capsys.readouterr().err
    assert score("--classes", "a", "b", "c") == 2
    assert score("--classes", "object") == summarise([score_map(soft_map(0), paint(draw_labels(3), (0, 255, 255)))])


def test_a_mask_without_a_map_is_counted_and_a_map_without_a_mask_is_an_error(score, tmp_path, capsys):
    for name in ("maps/a", "masks/a", "masks/b", "masks/c"):
        save(tmp_path / f"{name}.png", draw_labels() * 255)
    assert score()["IoU@0.5"] == 1
    assert "Masks without a map, left out: 2 (b.png, c.png)" in capsys.readouterr().out
    assert score.images == {"scored": 1, "left_out": 2}
    save(tmp_path / "maps/d.png", soft_map(0))
    assert score() == 2
    assert "d.png" in capsys.readouterr().err


def test_a_map_of_another_shape_is_an_error_unless_it_was_stretched(score, tmp_path, capsys):
    save(tmp_path / "masks/a.png", draw_labels() * 255)
    for wrong in (soft_map(0).T.copy(), cv2.resize(soft_map(0), (64, 64))):
        save(tmp_path / "maps/a.png", wrong)
        assert score() == 2
        assert re.search(r"maps/a\.png.*--stretch", capsys.readouterr().err)
    assert score("--stretch") == summarise([score_map(wrong, draw_labels() * 255)])


@pytest.mark.parametrize("scale", [1, 257])
def test_16_bit_maps_have_one_white_for_the_folder(scale, score, tmp_path):
    maps = [soft_map(1), soft_map(2) // 255]  # The second is faint in any scale.
    for seed, levels in enumerate(maps):
        save(tmp_path / f"maps/{seed}.png", levels.astype(np.uint16) * scale + (scale > 1) * 100)
        save(tmp_path / f"masks/{seed}.png", draw_labels() * 255)
    assert score() == summarise([score_map(levels, draw_labels() * 255) for levels in maps])


def test_classes_come_from_the_folder_that_predict_wrote(score, tmp_path, capsys):
    classes = MaskClasses(("water", "land", "road"), ((200, 160, 40), (130, 40, 240), (110, 190, 220)), ignore=(155,))
    predicted, labels = draw_labels(3, seed=1), draw_labels(3)
    labels[:9] = IGNORE
    # A folder from before sources.json, which has only its index and its classes.
    (tmp_path / "found/masks").mkdir(parents=True)
    save_labels(tmp_path / "found/masks/a.png", predicted, classes)
    save(tmp_path / "found/maps/a.png", 0 * labels)
    (tmp_path / "found/index.json").write_text(json.dumps({"a": str(tmp_path / "images/a.png")}))
    (tmp_path / "found/mask-classes.json").write_text(json.dumps(classes.to_dict()))
    (tmp_path / "masks").mkdir()
    save_labels(tmp_path / "masks/a.png", labels, classes)
    expected = summarise_classes([score_labels(predicted, labels, 3)], classes.names)
    for folder in ("found/masks", "found/maps", "found"):
        assert score(maps=tmp_path / folder) == expected
    assert re.search(rf"\| land +\| {expected['IoU.land']:.4f} \|", capsys.readouterr().out)


def test_values_and_ignored_ones_can_be_declared(score, tmp_path):
    predicted, labels = draw_labels(3, seed=1), draw_labels(4)
    save(tmp_path / "maps/a.png", paint(predicted, (7, 5, 9)))
    save(tmp_path / "masks/a.png", paint(labels, (7, 5, 9, 11)))
    expected = summarise_classes([score_labels(predicted, paint(labels, (0, 1, 2, IGNORE)), 3)], "abc")
    assert score("--classes", "a=7", "b=5", "c=9", "--ignore", "11") == expected


def test_the_reference_pairs(score, real_data, capsys):
    """One of their masks has six flat grey levels."""
    folder = real_data / "scores/pysodmetrics"
    expected = json.loads((real_data / "scores/expected.json").read_text())["pysodmetrics"]
    scores = score(maps=folder / "preds", masks=folder / "masks")
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert "levels above 128 count as foreground" in capsys.readouterr().out


def test_scoring_loads_neither_torch_nor_a_toolbox(tmp_path):
    save(tmp_path / "a.png", draw_labels() * 255)
    program = (
        "import sys; from sam_isa_plugins.cli.main import main; "
        "sys.exit(main(['score', sys.argv[1], sys.argv[1]]) or bool({'torch', 'mmengine'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path], check=False).returncode == 0
