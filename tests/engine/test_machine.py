"""The choice of device and precision, on machines that are described to PyTorch and to a stand-in for nvidia-smi."""

import copy
import sys
from collections import OrderedDict
from unittest import mock

import pytest
import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.device import utils as mmengine_devices
from torch import nn

from sam_isa_plugins.cli.main import main
from sam_isa_plugins.engine.machine import cards as machine_cards
from sam_isa_plugins.engine.machine import trials as machine_trials
from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.engine.machine.config import enable_mixed_precision, machine_for
from sam_isa_plugins.errors import InputError
from sam_isa_plugins.models import SAMAdapterViT
from sam_isa_plugins.ops import hardware
from sam_isa_plugins.ops.attention import paths
from support.sam import TINY_ARCH, write_shapes
from support.seg import sam_isa

pytestmark = pytest.mark.cross_section

CPU = torch.device("cpu")
CU130 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def computer(monkeypatch, tmp_path):
    """Describes a computer: `card` is what PyTorch sees, `driver` a script for nvidia-smi, and `bus` a PCI vendor."""

    def describe(card=None, driver=None, bus=None, mps=False, cpu_bfloat16=False, cuda="13.0"):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setenv("PATH", str(tmp_path))
        if driver:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{driver}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        if bus:
            (tmp_path / "0000:01:00.0").mkdir()
            (tmp_path / "0000:01:00.0/vendor").write_text(f"{bus}\n")
            (tmp_path / "0000:01:00.0/class").write_text("0x030200\n")
        monkeypatch.setattr(machine_cards, "PCI_DEVICES", tmp_path)
        monkeypatch.setattr(mmengine_devices, "DEVICE", "cuda" if card else "mps" if mps else "cpu")
        monkeypatch.setattr(hardware, "_cpu_has_bfloat16", lambda: cpu_bfloat16)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: card is not None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CU130)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: card[0])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card[1])

    return describe


T4, A100, V100 = ("T4", (7, 5)), ("A100", (8, 0)), ("V100", (7, 0))
GTX_1660 = "NVIDIA GeForce GTX 1660 Ti", (7, 5)


@pytest.mark.parametrize(
    ("parts", "options", "device", "precision"),
    [
        ({}, {}, "cpu", "float32"),
        ({}, {"precision": "bfloat16"}, "cpu", "bfloat16"),
        ({"cpu_bfloat16": True}, {}, "cpu", "bfloat16"),
        ({"cpu_bfloat16": True}, {"precision": "float32"}, "cpu", "float32"),
        ({"card": A100}, {}, "cuda", "bfloat16"),
        ({"card": ("RTX 4090", (8, 9))}, {"device": "cuda:1"}, "cuda:1", "bfloat16"),
        ({"card": ("a later card", (14, 0))}, {}, "cuda", "bfloat16"),
        ({"card": T4}, {}, "cuda", "float16"),
        ({"card": ("NVIDIA GeForce RTX 2060", (7, 5))}, {}, "cuda", "float16"),
        ({"card": GTX_1660}, {}, "cuda", "float32"),
        ({"card": ("Quadro T1000", (7, 5))}, {}, "cuda", "float32"),
        ({"card": V100}, {"device": "cpu"}, "cpu", "float32"),
        ({"mps": True, "cpu_bfloat16": True}, {}, "mps", "float32"),
        ({"bus": "0x1002"}, {}, "cpu", "float32"),
        ({"bus": "0x10de", "driver": "echo No devices were found; exit 6"}, {}, "cpu", "float32"),
    ],
)
def test_the_choice(computer, parts, options, device, precision):
    computer(**parts)
    assert Machine.choose(**options) == Machine(torch.device(device), getattr(torch, precision))


def test_apples_gpu_is_named(computer):
    computer(mps=True)
    assert str(Machine.choose()) == "Apple GPU (mps), float32"


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ({}, {"device": "cuda"}, "sees no NVIDIA card"),
        ({}, {"device": "mps"}, "this machine has none"),
        ({}, {"device": "gpu"}, "choose auto, cpu"),
        ({}, {"precision": "half"}, "choose one of auto"),
        ({}, {"precision": "float16"}, "take --precision float32"),
        ({"card": T4}, {"precision": "bfloat16"}, "T4 can't run in bfloat16: take --precision float16"),
        ({"card": GTX_1660}, {"precision": "float16"}, "can't run in float16: take --precision float32"),
        ({"card": A100}, {"device": "cuda:2"}, "the last card here is cuda:1"),
    ],
)
def test_what_the_machine_lacks_is_refused(computer, parts, options, message):
    computer(**parts)
    with pytest.raises(InputError, match=message):
        Machine.choose(**options)


OLD_DRIVER = 'case "$1" in *compute_cap*) exit 2;; esac; echo "Tesla T4, 470.82.01"'


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            {"driver": "echo 'NVIDIA A100, 535.104.05, 8.0'"},
            "A100 with driver 535. Run `make install TORCH_BUILD=cu126`",
        ),
        ({"driver": "echo 'NVIDIA A100, 580.65.06, 8.0'", "cuda": None}, "make install TORCH_BUILD=cu130"),
        ({"driver": "echo 'NVIDIA A100, 580.65.06, 8.0'"}, "check CUDA_VISIBLE_DEVICES"),
        ({"driver": "echo 'RTX 5090, 570.86, 12.0'"}, "Install driver 580"),
        ({"driver": OLD_DRIVER}, "T4 with driver 470. Install driver 580"),
        ({"driver": "echo 'Tesla K80, 470.82, 3.7'"}, "No current build"),
        ({"card": V100}, "no code for the V100. Run `make install TORCH_BUILD=cu126`"),
        ({"bus": "0x10de"}, "no driver answers"),
        ({"bus": "0x10de", "driver": "echo Driver/library version mismatch; exit 18"}, "mismatch'. Restart"),
    ],
)
def test_a_card_that_cannot_be_used_stops_the_run_unless_the_cpu_is_asked_for(computer, monkeypatch, parts, message):
    computer(**parts)
    for device in (None, "cuda"):
        with pytest.raises(InputError, match=f"{message}.*--device cpu"):
            Machine.choose(device)
    assert Machine.choose("cpu").device == CPU
    if "card" not in parts:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        assert Machine.choose().device == CPU


def test_mmengine_follows_the_choice_while_it_is_in_use(computer):
    computer(card=A100)
    with Machine.choose("cpu").in_use():
        assert get_device() == "cpu"
    assert get_device() == "cuda"


def gpu_config(precision=None, **settings):
    """With `precision`, as `finetune` wrote it on a GPU in format 1."""
    backbone, wrapper = {"type": "SAMAdapterViT"}, {"type": "OptimWrapper"}
    if precision:
        backbone["trunk_dtype"], wrapper = precision, {"type": "AmpOptimWrapper", "dtype": precision}
    return Config({"model": {"type": "Any", "backbone": backbone}, "optim_wrapper": wrapper, **settings})


@pytest.mark.parametrize(
    ("parts", "cfg", "asked", "trains_in", "trunk"),
    [
        ({"card": A100}, {}, None, None, None),
        ({"cpu_bfloat16": True}, {}, None, None, None),
        ({"card": A100}, {}, "auto", "bfloat16", None),
        ({"card": A100}, {"default_scope": "mmdet"}, "auto", "float16", None),
        ({"cpu_bfloat16": True}, {"default_scope": "mmdet"}, "auto", None, None),
        ({"card": A100}, {"precision": "float16"}, None, "float16", "float16"),
        ({"card": A100}, {"precision": "bfloat16"}, "float32", None, None),
        ({"card": T4}, {"precision": "bfloat16"}, None, "float16", None),
        ({}, {"precision": "float16"}, None, None, None),
        ({"card": GTX_1660}, {"precision": "float16"}, None, None, None),
        ({"mps": True}, {"precision": "bfloat16"}, None, None, None),
    ],
)
def test_a_config_keeps_its_precision_unless_another_is_asked_for_or_needed(
    computer, parts, cfg, asked, trains_in, trunk
):
    computer(**parts)
    cfg = gpu_config(**cfg)
    machine = machine_for(cfg, None, asked)
    assert cfg.optim_wrapper.type == ("AmpOptimWrapper" if trains_in else "OptimWrapper")
    assert (cfg.optim_wrapper.get("dtype"), cfg.model.backbone.get("trunk_dtype")) == (trains_in, trunk)
    assert machine.precision == ("float32" if trunk else trains_in or "float32")


@pytest.mark.parametrize(
    ("card", "scope", "precision"), [(A100, "mmseg", "bfloat16"), (T4, "mmseg", "float16"), (A100, "mmdet", "float16")]
)
def test_amp_scales_the_loss_in_float16_alone(computer, card, scope, precision):
    computer(card=card)
    cfg = gpu_config(default_scope=scope)
    enable_mixed_precision(cfg, machine_for(cfg))
    assert (cfg.optim_wrapper.dtype, "loss_scale" not in cfg.optim_wrapper) == (precision, precision == "float16")


@pytest.mark.parametrize(
    "command",
    ["finetune x", "predict x x --out out", "train C", "test C", "attention C x --out out", "robustness C", "doctor"],
)
def test_every_command_stops_at_a_card_that_it_cannot_use(computer, command, tmp_path, monkeypatch, capsys):
    computer(driver="echo 'NVIDIA A100, 535.104.05, 8.0'")
    monkeypatch.chdir(tmp_path)
    write_shapes(tmp_path / "x", 1)
    (tmp_path / "config.py").write_text("model = dict(type='Any')")
    arguments = ["config.py" if word == "C" else word for word in command.split()]
    assert main(arguments) == 2
    assert "TORCH_BUILD=cu126" in capsys.readouterr().err
    assert main([*arguments, "--device", "cpu", "--precision", "float16"]) == 2
    assert "can't run in float16" in capsys.readouterr().err


def test_a_run_in_bfloat16_resumes_in_float16(tiny_run, tmp_path, monkeypatch):
    """There the loss scaler is on, and has no state to take over."""
    options = tiny_run.config, "--work-dir", tmp_path, "--no-validate", "--amp", "--cfg-options"
    options += "input_size=16", "train_dataloader.dataset.indices=2"
    assert sam_isa("train", *options, "train_cfg.max_epochs=1") == 0
    monkeypatch.setattr(torch.cuda.amp.GradScaler, "load_state_dict", lambda _, state: state["scale"])
    assert sam_isa("train", "--resume", "auto", *options, "train_cfg.max_epochs=1") == 0


def test_only_the_backbone_runs_in_half_precision_and_no_weight_changes():
    model = nn.ModuleDict({"backbone": nn.Linear(4, 4), "head": nn.Linear(4, 4)})
    state, x = copy.deepcopy(model.state_dict()), torch.randn(3, 4)
    weight, bias = (state[f"backbone.{name}"].bfloat16() for name in ("weight", "bias"))
    Machine(CPU, torch.bfloat16).place(model)
    torch.testing.assert_close(model.state_dict(), state, atol=0, rtol=0)
    torch.testing.assert_close(model.backbone(x), nn.functional.linear(x.bfloat16(), weight, bias).float())
    torch.testing.assert_close(model.head(x), x @ state["head.weight"].T + state["head.bias"])
    twin = copy.deepcopy(model)
    nn.init.zeros_(twin.backbone.weight)
    assert torch.equal(twin.backbone(x), bias.float().expand(3, 4)), "a copy, such as EMA's, runs on its own weights"


def test_on_apples_gpu_batch_norm_gets_channels_first_and_old_pytorch_antialiases_on_the_cpu(monkeypatch):
    class Backbone(nn.Module):
        def forward(self, x):
            return nn.functional.interpolate(x, (2, 3), mode="bicubic", antialias=True)

    model = nn.Sequential(OrderedDict(backbone=Backbone(), norm=nn.BatchNorm2d(2)))
    images = torch.randn(2, 2, 5, 7).contiguous(memory_format=torch.channels_last)
    expected = model(images)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.7.1"))
    monkeypatch.setattr(model, "to", lambda device: model)
    Machine(torch.device("mps"), torch.float32).place(model)
    moved = []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: (moved.append(tensor), tensor)[1])
    output = model(images)
    assert len(moved) == 1 and output.is_contiguous() and not expected.is_contiguous()
    torch.testing.assert_close(output, expected)


def test_sams_frozen_matrices_are_halved_and_nothing_that_trains(tiny_base):
    backbone = SAMAdapterViT(TINY_ARCH, base=tiny_base, train_norms=True)
    backbone.blocks[1].mlp.requires_grad_()
    state = copy.deepcopy(backbone.state_dict())
    Machine(CPU, torch.bfloat16).place(nn.ModuleDict({"backbone": backbone}))
    assert backbone.blocks[0].mlp.fc1.weight.dtype == torch.bfloat16
    torch.testing.assert_close(backbone.state_dict(), state, atol=0, rtol=0)


@pytest.fixture
def small_doctor(monkeypatch):
    monkeypatch.setattr(machine_trials, "_REPEATS", 1)
    monkeypatch.setattr(machine_trials, "_WIDTH", 16)
    small = {work: options | {"shape": (1, 2, 20)} for work, options in machine_trials._ATTENTION.items()}
    monkeypatch.setattr(machine_trials, "_ATTENTION", small)
    monkeypatch.setattr("sam_isa_plugins.cli.doctor_training.MODEL", "timm:test_vit")
    monkeypatch.setattr("sam_isa_plugins.cli.doctor_training.SIDE", 32)


@pytest.mark.parametrize("is_broken", [False, True])
def test_doctor_finds_a_device_whose_gradients_are_wrong(small_doctor, monkeypatch, capsys, is_broken):
    place = Machine.place

    def with_a_wrong_kernel(machine, model):
        norm = next(layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d))
        norm.weight.register_hook(lambda gradient: 1e3 * gradient)
        return place(machine, model)

    monkeypatch.setattr(Machine, "place", with_a_wrong_kernel if is_broken else place)
    assert main(["doctor", "--device", "cpu", "--precision", "bfloat16"]) == is_broken
    assert ("its gradient is not the CPU's" if is_broken else "The default model trains") in capsys.readouterr().out


@pytest.mark.parametrize("is_broken", [False, True])
def test_doctor_says_whether_the_fast_paths_are_right(small_doctor, capsys, is_broken):
    slabs = paths.PATHS["slabs"]
    with mock.patch.dict(paths.PATHS, slabs=lambda x: slabs(x._replace(rectify=False) if is_broken else x)):
        assert main(["doctor", "--device", "cpu", "--precision", "float32"]) == is_broken
    printed = capsys.readouterr().out
    assert f"torch {torch.__version__}" in printed and "no mmengine" not in printed
    wrong = [line.split("|")[1].strip() for line in printed.splitlines() if "WRONG" in line]
    assert wrong == ["inhibited attention", "inhibited, with SAM's bias"] * is_broken
