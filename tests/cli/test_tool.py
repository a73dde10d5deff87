"""The five scripts that people use most, in each toolbox, on our configs and checkpoints."""

import re
import shutil
import time

import pytest
import torch
from PIL import Image

from sam_isa_plugins.checkpoints.safe_loading import load_file
from support import classification as trees
from support.detection import tiny_dino, write_coco
from support.seg import KVASIR, sam_isa, weights_in

TOOLBOXES = ["mmseg", "mmdet", "mmpretrain"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def configs(tmp_path_factory, tiny_run):
    root = tmp_path_factory.mktemp("tool")
    trees.write_classes(root / "in1k/train", [(trees.GOLDFISH, trees.GOLDFISH)])
    trees.tiny_config(data_root=str(root / "in1k")).dump(root / "vit.py")
    tiny_dino(write_coco(root / "coco", count=2)).dump(root / "dino.py")
    return {"mmseg": tiny_run.config, "mmdet": root / "dino.py", "mmpretrain": root / "vit.py"}


@pytest.mark.parametrize(
    ("toolbox", "name"), [("mmseg", KVASIR), ("mmdet", "isa-dino_vit-s_8xb2-12e_coco"), ("mmpretrain", trees.PLAIN)]
)
def test_print_config_takes_a_shipped_name_and_our_data_root(toolbox, name, capsys):
    assert sam_isa("tool", toolbox, "print_config", name, "--cfg-options", "data_root=/there") == 0
    assert capsys.readouterr().out.count("'/there") > 2


@pytest.mark.parametrize("toolbox", TOOLBOXES)
def test_browse_dataset_draws(toolbox, configs, tmp_path):
    assert sam_isa("tool", toolbox, "browse_dataset", configs[toolbox], "--output-dir", "out", "--not-show") == 0
    pictures = [Image.open(path) for path in (tmp_path / "out").iterdir()]
    assert pictures
    assert all(len(picture.getcolors(2**24)) > 1 for picture in pictures)


def test_get_flops_counts_attention(configs, capsys):
    def flops(toolbox, *options):
        assert sam_isa("tool", toolbox, "get_flops", configs[toolbox], *options) == 0
        number, unit = re.search(r"Flops: ([\d.]+)(\w)", capsys.readouterr().out).groups()
        return float(number) * 1000 ** " KMG".index(unit)

    assert flops("mmseg", "--shape", 32) > 0
    assert flops("mmdet", "--num-images", 1) > 0
    plain = flops("mmpretrain", "--cfg-options", "model.backbone.attention=softmax")
    # The second softmax, in 2 blocks of 2 heads over 196 tokens.
    assert flops("mmpretrain") - plain == pytest.approx(5 * 2 * 2 * 196**2, rel=1e-2)


@pytest.mark.parametrize("toolbox", TOOLBOXES)
def test_analyze_logs_plots_the_loss(toolbox, tiny_run, tmp_path):
    if toolbox != "mmpretrain":
        pytest.importorskip("seaborn")
    log = next(tiny_run.work_dir.glob("*/vis_data/scalars.json"))
    if toolbox == "mmdet":  # Its script knows a validation's line by a prefix, which a detector's scores have.
        text, log = log.read_text(), tmp_path / "log.json"
        log.write_text(text.replace('"Sm"', '"coco/Sm"'))
    task = [] if toolbox == "mmseg" else ["plot_curve"]
    assert sam_isa("tool", toolbox, "analyze_logs", *task, log, "--keys", "loss", "--out", "loss.png") == 0
    assert Image.open(tmp_path / "loss.png").width > 100


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("toolbox", TOOLBOXES)
def test_publish_model_keeps_the_weights_and_drops_the_optimiser(toolbox, tiny_run, tmp_path):
    shutil.copy(tiny_run.checkpoint, "trained.pth")
    assert sam_isa("tool", toolbox, "publish_model", "trained.pth", "model.pth") == 0
    while (tmp_path / "model.pth").exists():  # Two of the scripts don't wait for their `mv`.
        time.sleep(0.01)
    (published,) = map(load_file, tmp_path.glob("model*.pth"))
    assert "optimizer" not in published
    assert all(torch.equal(published["state_dict"][key], each) for key, each in weights_in("trained.pth").items())


def test_a_misspelt_script_is_one_line(capsys):
    assert sam_isa("tool", "mmseg", "get_flop") == 2
    assert capsys.readouterr().err.endswith("Did you mean get_flops?\n")
