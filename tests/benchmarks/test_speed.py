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
    monkeypatch.setattr("sam_isa_plugins.models.encoders.sam.identify", lambda weights: None)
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


def test_the_table_and_the_exit_status_show_a_miss(speed, workloads, monkeypatch, capsys):
    def measure(workload, device, steps):
        if isinstance(workload, workloads.MatrixProduct):
            return speed.Measurement(workload.flops() / 200e9, 0, 0)
        if getattr(workload, "with_cp", False):
            return None
        return speed.Measurement(20, 8e9, 7e9) if workload.peer else speed.Measurement(10, 4e9, 3e9)

    monkeypatch.setattr(speed, "measure", measure)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for cases, status in [(["sam-inference"], 0), (["sam-training"], 1), (["sam-huge-memory"], 1)]:
        monkeypatch.setattr("sys.argv", ["speed.py", *cases])
        assert speed.main() == status
    printed = capsys.readouterr().out
    assert "matrix products: 200 GFLOP/s" in printed
    assert "| 10 s, 46%, 4.00 GB | baseline: 20 s, 23%, 8.00 GB | 2.00× as fast (target ≥ 1.8) |" in printed
    assert "0.50 of the peak (target ≤ 0.45, **missed**)" in printed
    assert "| out of memory |  | no result |" in printed
