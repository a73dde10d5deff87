"""export, what predict writes, and going on from a model."""

import io
import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from PIL import Image
from pycocotools.coco import COCO

from sam_isa_plugins.checkpoints.adapter_file import read_adapter_file, write_adapter_file
from sam_isa_plugins.checkpoints.description import Description
from sam_isa_plugins.checkpoints.trained_model import TrainedModel
from sam_isa_plugins.engine import load_config
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.inference import OnnxPredictor
from sam_isa_plugins.inference.onnx import file as onnx_file
from sam_isa_plugins.io import Manifest, MaskClasses, read_image, read_labels
from sam_isa_plugins.io.labels.colours import class_colours
from sam_isa_plugins.seg import Predictor, export
from support.exported import assert_tensorrt_lists_every_operator
from support.pictures import draw_photo
from support.sam import TINY_ARCH, write_shapes, write_tiny_vit
from support.seg import sam_isa

CLASSES = MaskClasses(("background", "cat", "dog"), (0, 7, 9))
SAM, LORA = "sam-adapter_vit-b_1xb2-10e_own-data-1024x1024", "lora_dinov2-b_1xb8-20e_own-data-448x448"
WHOLE, TILES = {"type": "Stretch", "size": (64, 96)}, {"type": "Rescale", "scale": 0.7}


def write_model(folder, kind, step=WHOLE, base=None, **backbone):
    """With everything that trains drawn at random, so that no part of it is without effect."""
    from mmengine.registry import MODELS, init_default_scope
    from safetensors.torch import save_file

    from sam_isa_plugins.models.encoders.timm_trunks import shape_of

    torch.manual_seed(0)
    if kind == "sam":
        model = load_config(SAM, {"sam_base": base}).to_dict()["model"]
        model["backbone"].update(arch=TINY_ARCH, **backbone)
    else:
        base = folder / "base.safetensors"
        write_tiny_vit(base) if kind == "test_vit" else save_file(timm.create_model(kind).state_dict(), base)
        model = load_config(LORA).to_dict()["model"]
        model["backbone"].update(arch=kind, base=str(base), first_tuned_block=1, **backbone)
        model["decode_head"]["in_channels"] = shape_of(kind).out_widths
    model["decode_head"]["num_classes"] = len(CLASSES)
    if step is TILES:
        model.update(type="TiledEncoderDecoder", test_cfg={"mode": "slide", "crop_size": (48, 48)})
    init_default_scope("mmseg")
    module = MODELS.build(type(load_config(LORA).model)(model))
    for weight in module.parameters():
        weight.data += weight.requires_grad * 0.03 * torch.randn_like(weight)
    description = Description(CLASSES, parts=model).prepared_by([step])
    write_adapter_file(folder / "adapter.safetensors", TrainedModel(description, module.state_dict()))
    return folder / "adapter.safetensors"


@pytest.mark.parametrize(
    ("kind", "step", "backbone"),
    [
        pytest.param("sam", WHOLE, {}, marks=pytest.mark.cross_section),
        ("sam", TILES, {"attention": "inhibited", "lora": 2}),
        pytest.param("test_vit", TILES, {"attention": "inhibited", "adapter": {}}, marks=pytest.mark.cross_section),
        ("sam2_hiera_tiny", WHOLE, {"attention": "inhibited", "adapter": {}}),
    ],
)
def test_onnxruntime_gives_what_pytorch_gives_at_any_size(kind, step, backbone, tiny_base, tmp_path):
    model = write_model(tmp_path, kind, step, tiny_base, **backbone)
    assert sam_isa("export", model, "--out", tmp_path / "model.onnx") == 0
    assert_tensorrt_lists_every_operator(tmp_path / "model.onnx")
    ours, exported = Predictor(model, precision="float32"), OnnxPredictor(tmp_path / "model.onnx")
    for size in ((131, 97), (40, 23), (1, 1)):
        picture = np.asarray(Image.fromarray(draw_photo()).resize(size))
        np.testing.assert_allclose(exported.probabilities(picture), ours.probabilities(picture), atol=2e-4)
    metadata = {key: json.loads(value) for key, value in exported.session.get_modelmeta().custom_metadata_map.items()}
    assert (metadata["classes"]["names"], metadata["classes"]["values"]) == (list(CLASSES.names), [0, 7, 9])
    assert (metadata["tiling"] or {}).get("scale") == step.get("scale")


@pytest.mark.parametrize("size", [(333, 250), (30, 41)])
def test_the_graph_alone_takes_bytes_and_gives_labels_at_their_size(size, run):
    picture = np.asarray(Image.open(run.parent / "data/images/000.png").resize(size))
    labels, probability = onnxruntime.InferenceSession(run / "model.onnx").run(
        ["labels", "probability"], {"image": picture}
    )
    expected = Predictor(run, precision="float32")(picture)
    assert labels.dtype == np.uint8 and np.mean(labels != expected.labels) <= 1e-3 and len(np.unique(labels)) == 3
    np.testing.assert_allclose(probability, expected.probability, atol=0.02)
    onnx.checker.check_model(run / "model.onnx", full_check=True)
    assert b"site-packages" not in (run / "model.onnx").read_bytes()


def test_weights_past_the_formats_limit_are_halved_and_a_wrong_file_is_not_kept(run, tmp_path, monkeypatch, capsys):
    size, out = (run / "model.onnx").stat().st_size, tmp_path / "model.onnx"
    monkeypatch.setattr(onnx_file, "_MOST_WEIGHT_BYTES", 0.7 * size)
    assert sam_isa("export", run, "--out", out, "--picture", run.parent / "data/images/001.png") == 0
    assert 0.5 * size < len(kept := out.read_bytes()) < 0.8 * size

    monkeypatch.setattr(
        export, "_logits_of_rgb", lambda model, size, is_tile, rgb: export.logits_of(model, rgb, size, is_tile)
    )
    assert sam_isa("export", run, "--out", out) == 1 and "was not kept" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [out] and out.read_bytes() == kept


def test_an_exported_model_predicts_without_pytorch_or_a_toolbox(run, tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'mmengine', 'mmcv', 'mmseg', 'onnx']));"
        "from sam_isa_plugins.cli.main import main; sys.exit(main())"
    )
    arguments = [run.parent / "data/images", "--write", "masks", "overlays", "--tta", "--out"]
    subprocess.run(
        [sys.executable, "-c", program, "predict", run / "model.onnx", *arguments, tmp_path / "a"], check=True
    )
    assert sam_isa("predict", run, "--precision", "float32", *arguments, tmp_path / "b") == 0
    first, second = (
        np.hstack([read_image(path).ravel() for path in sorted(tmp_path.glob(f"{name}/masks/*"))]) for name in "ab"
    )
    assert np.mean(first != second) <= 1e-3 and not (tmp_path / "a/maps").exists()


def test_another_onnx_file_is_refused_by_name(run, tmp_path):
    other = onnx.load(run / "model.onnx")
    del other.metadata_props[:]
    onnx.save(other, tmp_path / "other.onnx")
    (tmp_path / "cut.onnx").write_bytes((run / "model.onnx").read_bytes()[:999])
    for name, cause in (("other", "not from `sam-isa export`"), ("cut", "can't load"), ("none", "no such file")):
        with pytest.raises(InputError, match=rf"{name}\.onnx.*{cause}"):
            OnnxPredictor(tmp_path / f"{name}.onnx")


def test_a_predictor_takes_lists_bytes_and_open_files(run):
    predictor, path = OnnxPredictor(run / "model.onnx"), run.parent / "data/images/000.png"
    with path.open("rb") as file:
        first, *others = predictor([path, path.read_bytes(), file, io.BytesIO(path.read_bytes()), Image.open(path)])
    assert len(others) == 4 and all(np.array_equal(other.probability, first.probability) for other in others)
    with pytest.raises(InputError, match="the bytes: not a PNG"):
        predictor(b"text")


def test_flip_averaging_and_the_threshold(run, tmp_path):
    model = onnx.load(run / "model.onnx")
    next(entry for entry in model.metadata_props if entry.key == "flips").value = '["horizontal"]'
    onnx.save(model, tmp_path / "model.onnx")
    picture = np.asarray(
        Image.open(run.parent / "data/images/000.png").resize(OnnxPredictor(run / "model.onnx").description.size[::-1])
    )
    plain, averaged, strict = (
        OnnxPredictor(tmp_path / "model.onnx", **options) for options in ({}, {"tta": True}, {"threshold": 0.9})
    )
    mean = (plain.probabilities(picture) + plain.probabilities(picture[:, ::-1])[..., ::-1]) / 2
    np.testing.assert_allclose(averaged.probabilities(picture), mean, atol=1e-5)
    assert np.array_equal(strict(picture).labels > 0, plain(picture).probability >= 0.9)
    with pytest.raises(InputError, match="between 0 and 1"):
        OnnxPredictor(run / "model.onnx", threshold=128)


@pytest.fixture
def written(run, tmp_path):
    kinds = ["masks", "overlays", "cutouts", "probabilities", "coco", "labelme"]
    command = ["predict", run / "model.onnx", run.parent / "data/images", "--out", tmp_path, "--write", *kinds]
    assert sam_isa(*command) == 0
    return command


def test_cut_outs_probabilities_and_the_legend(written, run, tmp_path):
    predictor, pixels = OnnxPredictor(run / "model.onnx"), read_image(run.parent / "data/images/000.png")
    cutout, labels = np.asarray(Image.open(tmp_path / "cutouts/000.png")), predictor(pixels).labels
    shown = cutout[..., 3] > 0
    assert np.mean((cutout[..., 3] >= 128) != (labels > 0)) < 0.01 and 0 < np.mean(cutout[..., 3] % 255 > 0) < 0.3
    assert np.array_equal(cutout[shown][:, :3], pixels[shown]) and not cutout[~shown].any()
    np.testing.assert_allclose(np.load(tmp_path / "probabilities/000.npy"), predictor.probabilities(pixels), atol=5e-4)

    sam_isa("predict", run / "model.onnx", save_large(pixels, tmp_path / "large.png"), *written[3:])
    corner = read_image(tmp_path / "overlays/large.jpg")[-45:, :300].reshape(-1, 1, 3).astype(int)
    assert ((np.abs(corner - class_colours(predictor.classes)[1:]).max(2) < 25).sum(0) > 150).all()
    expected = predictor.probabilities(tmp_path / "large.png")
    np.testing.assert_allclose(np.load(tmp_path / "probabilities/large.npy"), expected, atol=5e-4)
    assert len(COCO(tmp_path / "coco/annotations.json").imgs) == 11


def save_large(pixels, path):
    Image.fromarray(pixels).resize((3000, 1000)).save(path, compress_level=1)
    return path


@pytest.mark.parametrize("kind", ["coco", "labelme"])
def test_polygons_are_read_back_and_corrections_are_kept(kind, written, run, tmp_path, capsys):
    assert sam_isa("inspect", tmp_path / kind, "--out", tmp_path / "seen") == 0
    manifest, classes = Manifest.read(tmp_path / "seen/manifest.json"), OnnxPredictor(run / "model.onnx").classes
    for pair in manifest.pairs:
        drawn = np.array(manifest.classes.names)[pair.labels(manifest.classes)]
        predicted = np.array(classes.names)[read_labels(tmp_path / "masks" / pair.image.name, classes)]
        assert np.sum(drawn != predicted) <= 0.01 * np.sum(predicted != "background")
    assert len(manifest.pairs) == 10 and sam_isa(*written) == 0

    file = manifest.pairs[0].mask
    file.write_text(corrected := file.read_text().replace("<dog>", "wolf"))
    assert sam_isa(*written) == 2 and "has been edited" in capsys.readouterr().err and file.read_text() == corrected


def test_a_run_has_logs_and_a_card_and_an_upload_holds_no_data(run, tmp_path, monkeypatch):
    from huggingface_hub import ModelCard
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(next(run.glob("training/*/vis_data")))).Reload()
    assert events.Scalars("mIoU")[-1].value == pytest.approx(metrics_of(run)["mIoU"], abs=1e-3)
    card = ModelCard.load(run / "README.md")
    assert card.data.pipeline_tag == "image-segmentation" and r"a\|b, \<dog\>" in card.text
    assert f"{metrics_of(run)['mIoU']:.3f}" in card.text and str(run.parent) not in card.text

    copy = shutil.copytree(run, tmp_path / "copy")
    listed = subprocess.check_output("git init -q && git ls-files --others --exclude-standard", shell=True, cwd=copy)
    assert listed.split() == [b"README.md", b"adapter.safetensors", b"model.onnx"]
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, name, revision: copy / name)
    for model in ("hf://me/shapes", "hf://me/shapes/model.onnx"):
        assert sam_isa("predict", model, run.parent / "data/images/000.png", "--out", tmp_path / "found") == 0


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def test_going_on_starts_where_the_model_ended_whatever_the_order_of_its_classes(run, tmp_path, capsys):
    start, data = shutil.copy(run / "adapter.safetensors", tmp_path), run.parent / "data"
    shutil.copy(run.parent / "vit.safetensors", tmp_path)
    options = ["--classes", "background=0", "<dog>=2", "a|b=1", "--epochs", 1, "--lr", 0.25, "--precision", "float32"]
    assert sam_isa("finetune", data, "--from", start, *options, "--scale", "whole", "--work-dir", tmp_path / "on") == 0
    assert f"before training: mIoU {metrics_of(run)['mIoU']:.4f}" in capsys.readouterr().out
    assert load_config(tmp_path / "on/config.py").optim_wrapper.optimizer.lr == 1e-3

    (tmp_path / "adapter.safetensors").unlink()
    edited = [tmp_path / "on" / name for name in ("README.md", ".gitignore")]
    for file in edited:
        file.write_text("mine")
    assert sam_isa("finetune", "--work-dir", tmp_path / "on", "--resume") == 0
    assert [file.read_text() for file in edited] == ["mine", "mine"]
    assert sam_isa("finetune", data, "--from", run, "--model", "vit-b", "--work-dir", tmp_path / "other") == 2


@pytest.mark.parametrize("kind", ["sam", "test_vit"])
@pytest.mark.parametrize("names", [("background", "dog"), ("background", "fox", "dog", "owl", "eel", "cat")])
def test_known_classes_keep_their_outputs_among_new_ones(kind, names, tiny_base, tmp_path):
    model, data = write_model(tmp_path, kind, base=tiny_base), write_shapes(tmp_path / "data", 3, range(len(names)))
    options = ["--classes", *names, "--epochs", 1, "--size", 32, "--scale", "whole", "--work-dir", tmp_path / "on"]
    assert sam_isa("finetune", data, "--from", model, *options) == 0
    old, new = (read_adapter_file(path).state for path in (model, tmp_path / "on/training/start.safetensors"))

    def output_of(state, label):
        if kind == "sam":
            keys = "mask_tokens.weight", f"hypernetworks.{label - 1}.layers.0.weight"
            return state[f"decode_head.decoder.{keys[0]}"][label - 1], state[f"decode_head.decoder.{keys[1]}"]
        return [state[f"decode_head.decoder.{layer}.weight"][label] for layer in ("classify", "coarse")]

    for name in set(names) & {"cat", "dog"}:
        assert all(map(torch.equal, output_of(new, names.index(name)), output_of(old, CLASSES.names.index(name))))
    assert all(torch.equal(new[key], old[key]) for key in old if key.startswith("backbone."))
    assert Predictor(tmp_path / "on").classes.names == names


@pytest.mark.parametrize("change", [{"type": "pathlib.Path.touch"}, {"a': 1, 'b": 2}])
def test_going_on_runs_nothing_that_the_file_names(change, run, tmp_path, capsys):
    trained = read_adapter_file(run / "adapter.safetensors")
    trained.description.parts["data_preprocessor"] |= change
    write_adapter_file(tmp_path / "odd.safetensors", trained)
    options = ["--from", tmp_path / "odd.safetensors", "--work-dir", tmp_path / "on"]
    assert sam_isa("finetune", run.parent / "data", *options) == 2 and "odd.safetensors" in capsys.readouterr().err
    assert not (tmp_path / "on").exists()
