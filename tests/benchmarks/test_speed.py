"""The benchmark compares like with like, counts work rightly, and reports what it measured."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from sam_isa_plugins.models import SAMAdapterViT
from sam_isa_plugins.models.vit.trunk import Architecture
from sam_isa_plugins.ops import inhibited_attention
from support.machines import as_on_a_processor, paths_taken
from support.sam import TINY_ARCH

pytest.importorskip("timm")

CPU = torch.device("cpu")


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("speed")


@pytest.fixture
def workloads(speed):
    return importlib.import_module("speed_workloads")


def test_the_baseline_computes_what_we_do_with_the_same_gradients(workloads, tiny_base):
    ours = SAMAdapterViT(TINY_ARCH, base=tiny_base)
    baseline = workloads.AdapterOnMetasEncoder(Architecture(**TINY_ARCH), 1024)
    stored = torch.load(tiny_base)
    baseline.encoder.load_state_dict({key: stored[f"image_encoder.{key}"] for key in baseline.encoder.state_dict()})
    baseline.adapter.load_state_dict(ours.adapter.state_dict())
    torch.manual_seed(0)
    images, upstream = torch.randn(1, 3, 1024, 1024), torch.randn(1, 256, 64, 64) / 64

    def results(model):
        (embedding,) = model(images)
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        return embedding, *torch.autograd.grad(embedding, trained, upstream)

    torch.testing.assert_close(results(ours), results(baseline), atol=1e-4, rtol=1e-4)


def test_the_plain_formula_is_inhibited_attention(workloads):
    operands = *torch.randn(3, 1, 2, 9, 8), torch.tensor(0.8)
    torch.testing.assert_close(workloads.plain_formula(*operands), inhibited_attention(*operands))


@pytest.mark.parametrize("peer", [False, True])
@pytest.mark.parametrize("bf16", [False, True])
def test_training_steps_lower_the_loss(workloads, peer, bf16):
    torch.manual_seed(0)
    for workload in (
        workloads.SamAdapter(architecture=Architecture(**TINY_ARCH), size=32, batch=2, with_cp=bf16),
        workloads.Classifier(architecture=Architecture(width=16, depth=1, heads=2), batch=1),
    ):
        step = replace(workload, peer=peer, bf16=bf16).prepare(CPU)
        assert step() > step()


@pytest.mark.skipif(torch.__version__ < "2.2", reason="its AdamW can't step on the meta device")
def test_work_is_what_pytorch_counts(workloads, monkeypatch):
    monkeypatch.setenv("SAM_ISA_ATTENTION", "reference")  # The counter can't see into the fast paths.
    wide = Architecture(width=2048, depth=2, heads=2, window=14, global_blocks=(1,))
    cases = [
        workloads.InhibitedAttention(tokens=64),
        workloads.Classifier(architecture=Architecture(width=1536, depth=2, heads=2), batch=2),
        workloads.SamAdapter(architecture=wide, size=896, train=False),
        workloads.SamAdapter(architecture=wide, size=896),
    ]
    monkeypatch.setattr("sam_isa_plugins.models.encoders.frozen_base.identify", lambda weights: None)
    for workload in cases:
        with torch.device("meta"), monkeypatch.context() as patch:
            patch.setattr(torch, "autocast", lambda *_, **__: torch.set_grad_enabled(torch.is_grad_enabled()))
            step = workload.prepare(torch.device("meta"))
            with FlopCounterMode(display=False) as counter:
                step()
        # The rest is outside the blocks.
        assert 0.96 < workload.flops() / counter.get_total_flops() <= 1


def test_a_process_of_its_own_shows_the_peak_of_its_work(speed, workloads):
    measurement = speed.measure(workloads.InhibitedAttention(tokens=2048, heads=2, peer=True), CPU, 1)
    scores = 2 * 2048**2 * 4
    assert 3 * scores < measurement.growth < measurement.peak


def test_the_baseline_runs_on_none_of_our_products(workloads):
    workload = workloads.SamAdapter(architecture=Architecture(**TINY_ARCH), size=32, train=False)
    for peer in (False, True):
        with as_on_a_processor(onednn=True) as products:
            replace(workload, peer=peer).prepare(CPU)()
        assert products.called != peer


def test_the_default_models_peer_trains_the_same_weights_to_the_same_result(speed):
    pytest.importorskip("peft")
    ours, peer = (speed.DefaultModel(arch="test_vit", peer=peer).model().backbone for peer in (False, True))
    trained = [[weight for weight in model.parameters() if weight.requires_grad] for model in (ours, peer)]
    assert sorted(weight.shape for weight in trained[0]) == sorted(weight.shape for weight in trained[1])
    trunk = peer.model.merge_and_unload()
    trunk.load_state_dict({key: value for key, value in ours.trunk.state_dict().items() if "lora" not in key}, False)
    images = torch.randn(1, 3, 32, 32)
    torch.testing.assert_close(peer(images), ours(images))


@pytest.mark.parametrize("name", ["Swin-T", "MiT-B0"])
def test_only_our_side_of_a_stock_backbone_is_inhibited(workloads, name):
    for peer in (False, True):
        with paths_taken() as taken:
            workloads.InhibitedBackbone(name=name, size=32, batch=1, peer=peer).prepare(CPU)()
        assert len(taken) == (0 if peer else {"Swin-T": 12, "MiT-B0": 8}[name])


@pytest.mark.parametrize(
    ("case", "seconds", "peak", "status"),
    [
        ("sam-training", 9.9, 4.4e9, 0),
        ("sam-training", 10.1, 4.4e9, 1),
        ("sam-training", 9.9, 4.6e9, 1),
        ("sam-training", None, None, 1),
        ("isa-vit", 17.5, 20e9, 0),
        ("isa-vit", 17.7, 1e9, 1),
    ],
)
def test_the_exit_status_says_whether_every_target_is_met(speed, monkeypatch, case, seconds, peak, status):
    """The peer takes 22 s and 10 GB, so each row lies just inside or outside one bound."""

    def measure(workload, device, steps):
        if workload.peer or hasattr(workload, "side"):
            return speed.Measurement(22, 10e9, 0)
        return seconds and speed.Measurement(seconds, peak, 0)

    monkeypatch.setattr(speed, "measure", measure)
    monkeypatch.setattr(speed.Machine, "choose", lambda *_: speed.Machine(CPU, torch.float32))
    assert speed.main([case]) == status
