"""A trained checkpoint through everything that an mmseg user would do with it."""

from pathlib import Path

import mmengine
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.testing import assert_close

from sam_isa_plugins.engine import build_runner, load_config
from sam_isa_plugins.seg import Predictor
from support.sam import tiny_sam_state
from support.seg import forget_runners, last_validation, sam_isa, scores_of, weights_in

pytestmark = pytest.mark.cross_section


def test_it_learns_and_testing_repeats_the_last_validation(tiny_run, tmp_path):
    validation = last_validation(tiny_run.work_dir)
    assert validation["Dice@0.5"] > 0.7
    assert scores_of(tmp_path, tiny_run.config, tiny_run.checkpoint) == pytest.approx(validation, abs=1e-9)
    in_pairs = ["--cfg-options", "test_dataloader.batch_size=2"]
    assert scores_of(tmp_path, tiny_run.config, tiny_run.checkpoint, *in_pairs) == pytest.approx(validation, abs=1e-4)


def test_every_route_has_the_base_under_the_trained_weights(tiny_run, tiny_base, tmp_path):
    from mmseg.apis import init_model

    def runner(**overrides):
        forget_runners()
        return build_runner(load_config(tiny_run.config, dict(work_dir=str(tmp_path), **overrides)))

    frozen = {"optim_wrapper.optimizer.lr": 0, "train_cfg.max_epochs": 1, "param_scheduler": None}
    models = [
        init_model(tiny_run.config, tiny_run.checkpoint, device="cpu"),
        runner(load_from=tiny_run.checkpoint, **frozen).train(),
        runner(load_from=tiny_run.checkpoint, resume=True).train(),
        Predictor(tiny_run.checkpoint, precision="float32").model,
    ]
    base, trained = torch.load(tiny_base), weights_in(tiny_run.checkpoint)
    assert not [key for key in trained if ".blocks." in key or ".neck." in key]
    for model in models:
        assert_close(
            model.backbone.blocks[1].mlp.fc2.weight, base["image_encoder.blocks.1.mlp.lin2.weight"], check_device=False
        )
        assert_close(dict(model.state_dict()), dict(trained), rtol=0, atol=0, check_device=False)


@pytest.mark.cross_section
def test_a_runner_validates_without_having_trained(tiny_run, tmp_path):
    forget_runners()
    runner = build_runner(load_config(tiny_run.config, dict(work_dir=str(tmp_path), load_from=tiny_run.checkpoint)))
    assert runner.val()["Sm"] == pytest.approx(last_validation(tiny_run.work_dir)["Sm"])


def test_another_base_or_no_checkpoint_is_refused(tiny_run, tmp_path, capsys):
    torch.save(tiny_sam_state(seed=1), tmp_path / "other.pth")
    options = ["--work-dir", tmp_path, "--cfg-options", f"sam_base={tmp_path / 'other.pth'}"]
    assert sam_isa("test", tiny_run.config, tiny_run.checkpoint, *options) == 2
    assert "trained on other base weights than" in capsys.readouterr().err
    assert sam_isa("test", tiny_run.config) == 2
    assert "give a checkpoint" in capsys.readouterr().err


def predictions_of(tiny_run, folder, *options):
    assert (
        sam_isa(
            "test", tiny_run.config, tiny_run.checkpoint, "--work-dir", folder, "--out", folder / "all.pkl", *options
        )
        == 0
    )
    return mmengine.load(folder / "all.pkl")


def test_mmsegs_metric_and_inference_agree_with_the_masks(tiny_run):
    from mmseg.apis import inference_model, init_model

    model, predictor = (
        init_model(tiny_run.config, tiny_run.checkpoint, device="cpu"),
        Predictor(tiny_run.checkpoint, precision="float32"),
    )
    dataset = load_config(tiny_run.config).test_dataloader.dataset
    from mmseg.registry import DATASETS

    confusion = np.zeros((2, 2))
    for sample in DATASETS.build(dataset).load_data_list():
        labels = inference_model(model, sample["img_path"]).pred_sem_seg.data[0].numpy()
        np.testing.assert_array_equal(labels, predictor(sample["img_path"]).labels)
        np.add.at(confusion, (np.array(Image.open(sample["seg_map_path"])) // 255, labels), 1)
    ious = confusion.diagonal() / (confusion.sum(0) + confusion.sum(1) - confusion.diagonal())
    assert last_validation(tiny_run.work_dir)["mIoU"] == pytest.approx(100 * ious.mean(), abs=0.01)


def test_mmsegs_inferencer_takes_files_and_arrays(tiny_run):
    from mmseg.apis import MMSegInferencer

    forget_runners()
    inferencer, path = MMSegInferencer(tiny_run.config, tiny_run.checkpoint), tiny_run.data / "images/000.png"
    expected = Predictor(tiny_run.checkpoint, precision="float32")(path).labels
    assert 0 < expected.mean() < 1
    for image in (str(path), np.array(Image.open(path))[..., ::-1]):
        np.testing.assert_array_equal(inferencer(image)["predictions"], expected)


def test_a_stock_runner_knows_the_direction_of_our_measures(tiny_run, tmp_path):
    from mmengine.runner import Runner

    forget_runners()
    settings = {"work_dir": str(tmp_path), "default_hooks.checkpoint.save_best": ["MAE", "Sm", "mIoU"]}
    (hook,) = (hook for hook in Runner.from_cfg(load_config(tiny_run.config, settings)).hooks if hasattr(hook, "rules"))
    assert hook.rules == ["less", "greater", "greater"]


@pytest.mark.parametrize("merging", [[], ["--cfg-options", "tta_model.type=SegTTAModel"]])
def test_tta_scores_the_mean_probability(tiny_run, tmp_path, merging):
    options = ["--work-dir", tmp_path, "--out", tmp_path / "maps", "--tta", *merging]
    assert sam_isa("test", tiny_run.config, tiny_run.checkpoint, *options) == 0
    predictor, maps = Predictor(tiny_run.checkpoint, precision="float32"), sorted((tmp_path / "maps").iterdir())
    assert len(maps) == 7
    for path in maps:
        image = Image.open(tiny_run.data / "images" / path.name)
        plain, mirrored = predictor(image).map / 1, predictor(ImageOps.mirror(image)).map[:, ::-1] / 1
        assert np.abs(plain - mirrored).max() > 10
        np.testing.assert_allclose(np.array(Image.open(path)), (plain + mirrored) / 2, atol=1.5)


def test_sliding_windows_equal_the_windows_one_by_one(tiny_run):
    from mmseg.apis import init_model

    model = init_model(tiny_run.config, tiny_run.checkpoint, device="cpu")
    image = torch.randn(1, 3, 48, 128)
    with torch.no_grad():
        halves = [model.predict(half)[0].seg_logits.data for half in image.chunk(2, -1)]
        model.test_cfg.update(mode="slide", crop_size=(48, 64), stride=(48, 64))
        assert_close(model.predict(image)[0].seg_logits.data, torch.cat(halves, -1), atol=1e-4, rtol=0)


def test_every_prediction_is_drawn_and_dumped(tiny_run, tmp_path):
    predictions = predictions_of(tiny_run, tmp_path, "--show-dir", tmp_path / "shown")
    drawn = sorted((tmp_path / "shown").rglob("test_*.png"))
    assert len(predictions) == len(drawn) == 7
    for prediction, path in zip(predictions, drawn, strict=True):
        assert Path(prediction["img_path"]).name in path.name
        height, width = prediction["pred_sem_seg"]["data"].shape[1:]
        assert Image.open(path).size == (2 * width, height)


def test_amp_scaled_rate_and_another_head_on_several_outputs(tiny_run, tmp_path):
    head = dict(_delete_=True, type="SegformerHead", in_channels=[256, 256], in_index=[0, 1], channels=8, num_classes=2)
    cfg = load_config(tiny_run.config, {"model.decode_head": head, "model.backbone.out_indices": (0, 1)})
    cfg.train_cfg.max_epochs = 1
    cfg.dump(tmp_path / "segformer.py")
    assert sam_isa("train", tmp_path / "segformer.py", "--work-dir", tmp_path, "--amp", "--auto-scale-lr") == 0
    from sam_isa_plugins.checkpoints.safe_loading import load_file

    optimiser = load_file(tmp_path / "epoch_1.pth")["optimizer"]
    assert optimiser["param_groups"][0]["initial_lr"] == pytest.approx(1e-3 * 2 / 8)
    assert "loss_scaler" in optimiser
