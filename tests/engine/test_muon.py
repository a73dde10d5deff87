"""`MuonAdamW` against the singular value decomposition, and against PyTorch's own two optimisers."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sam_isa_plugins.engine.optim.muon import MuonAdamW, orthogonalised

SETTINGS = {"lr": 0.01, "betas": (0.9, 0.98), "weight_decay": 0.1}


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(4, 24, 3), nn.Conv2d(24, 24, 3, groups=24), nn.Conv2d(24, 2, 1)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def train(model, optimiser, seeds):
    for seed in seeds:
        generator = torch.Generator().manual_seed(seed)
        for weight in model.parameters():
            weight.grad = torch.empty_like(weight).copy_(torch.randn(weight.shape, generator=generator))
        optimiser.step()


@given(st.integers(1, 40), st.integers(1, 40), st.floats(1e-6, 1e4), st.integers(0, 99))
def test_singular_vectors_stay_and_singular_values_come_near_one(rows, columns, scale, seed):
    drawn = torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)
    left, _, right = torch.linalg.svd(drawn, full_matrices=False)
    matrix = left * scale * torch.logspace(0, -1.5, len(right)) @ right
    values = left.T @ orthogonalised(matrix.float()).double() @ right.T
    assert 0.67 < values.diag().min() <= values.diag().max() < 1.22
    assert (values - values.diag().diag()).abs().max() < 1e-3


def test_a_gradient_of_zero_moves_nothing():
    assert not orthogonalised(torch.zeros(16, 20)).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="PyTorch has Muon from 2.9")
def test_a_matrix_moves_as_under_pytorchs_muon():
    ours, theirs = nn.Linear(36, 24, bias=False), nn.Linear(36, 24, bias=False)
    theirs.load_state_dict(ours.state_dict())
    first = ours.weight.detach().clone()
    train(ours, MuonAdamW(ours.parameters(), **SETTINGS), range(4))
    # Their steps have a root mean square of 0.2 times the rate, and ours of 0.5.
    peer = torch.optim.Muon(theirs.parameters(), 0.025, 0.04, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    train(theirs, peer, range(4))
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - first).norm()  # Theirs is in bfloat16.


@pytest.mark.parametrize("orthogonal", [True, False])
def test_all_else_moves_as_under_adamw(orthogonal):
    ours, theirs = network(), network()
    train(ours, MuonAdamW([{"params": ours.parameters(), "orthogonal": orthogonal}], **SETTINGS), range(3))
    train(theirs, torch.optim.AdamW(theirs.parameters(), **SETTINGS), range(3))
    different = [name for name, weight in ours.named_parameters() if not weight.equal(theirs.get_parameter(name))]
    assert different == ["0.weight"] * orthogonal
    assert all(weight.grad is not None for weight in ours.parameters())


@pytest.mark.cross_section
def test_a_resumed_run_is_the_same_run():
    whole = network()
    train(whole, first := MuonAdamW(whole.parameters(), **SETTINGS), range(2))
    resumed = copy.deepcopy(whole)
    second = MuonAdamW(resumed.parameters())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    train(whole, first, range(2, 4))
    train(resumed, second, range(2, 4))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
