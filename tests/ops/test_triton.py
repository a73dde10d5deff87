"""The kernels against the formula: on a GPU where there is one, and in Triton's interpreter."""

import math
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch

from support.attention_formula import assert_equals_formula, attend, converted, random_call, results

pytest.importorskip("triton", minversion="3.5")

from sam_isa_plugins.ops.attention import paths, triton_launch

# Triton decides on import whether it interprets, so that takes a process of its own.
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
HAS_AMPERE = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0)
DEVICE = "cpu" if INTERPRETED else "cuda"
# The interpreter multiplies bf16 wrongly.
DTYPES = [torch.float32 if INTERPRETED else torch.bfloat16, torch.float16]
TOLERANCE = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}

CALLS = {
    "window": dict(queries=20, grid=(2, 14), width=80, grid_bias=True),
    "wide grid": dict(queries=9, grid=(2, 67), width=64, grid_bias=True, batch=1),
    "sequence": dict(queries=65, grid=(1, 70), width=64, v_width=24, batch=1),
    "one token": dict(queries=1, grid=(1, 1), width=80, grid_bias=True, batch=1),
}
if not INTERPRETED:
    CALLS["SAM"] = dict(queries=4096, grid=(64, 64), width=80, grid_bias=True, batch=1)
RULES = {
    "softmax": {},
    "inhibited": {"alpha": torch.tensor([0.9, -0.3])},
    "unrectified": {"alpha": torch.tensor(0.7), "rectify": False},
}


@pytest.mark.skipif(INTERPRETED, reason="this is that process")
def test_kernels_in_the_interpreter():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "--noconftest",
        f"{__file__}::TestKernels",
    ]
    run = subprocess.run(command, env={**os.environ, "TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0 and "skipped" not in run.stdout, run.stdout + run.stderr


@pytest.mark.skipif(not (INTERPRETED or HAS_AMPERE), reason="needs a GPU from Ampere on")
class TestKernels:
    @pytest.fixture(autouse=True)
    def launched(self, monkeypatch):
        monkeypatch.setenv("SAM_ISA_ATTENTION", "triton")
        with mock.patch.object(triton_launch, "backward", wraps=triton_launch.backward) as spy:
            yield spy

    @pytest.mark.parametrize("dtype", DTYPES, ids=str)
    @pytest.mark.parametrize(
        ("shape", "rule"),
        [
            *((shape, "inhibited") for shape in CALLS),
            # Softmax attention without a bias goes to PyTorch's own kernels.
            *((shape, "softmax") for shape in CALLS if shape != "sequence"),
            ("window", "unrectified"),
        ],
    )
    def test_equal_the_formula_with_all_gradients(self, launched, shape, rule, dtype):
        call = converted({**random_call(heads=2, **CALLS[shape]), **RULES[rule]}, DEVICE, dtype)
        assert_equals_formula(call, TOLERANCE[dtype])
        launched.assert_called_once()

    @pytest.mark.parametrize("rule", RULES)
    def test_a_broadcast_bias_that_hides_keys(self, launched, rule):
        call = {**random_call(batch=1, heads=2), **RULES[rule]}
        call["rows"], call["columns"] = torch.randn(7, 3), torch.randn(2, 1, 4)
        call["rows"][0] = call["rows"][1, 0] = -math.inf
        assert_equals_formula(converted(call, DEVICE, torch.float16), TOLERANCE[torch.float16])
        launched.assert_called_once()

    @pytest.mark.parametrize("rule", RULES)
    def test_huge_scores_give_no_nan(self, launched, rule):
        call = {**random_call(batch=1, heads=2, grid_bias=True), **RULES[rule]}
        call["q"], call["k"] = call["q"] * 100, call["k"] * 100
        assert all(value.isfinite().all() for value in results(attend, converted(call, DEVICE, torch.half)).values())
        launched.assert_called_once()

    @pytest.mark.filterwarnings("error:Attention runs in slabs")
    @pytest.mark.parametrize(("shape", "rule"), [("sequence", "inhibited"), ("window", "unrectified")])
    def test_pass_their_check_and_then_serve_by_default(self, launched, monkeypatch, shape, rule):
        monkeypatch.delenv("SAM_ISA_ATTENTION")
        paths._check_triton.cache_clear()
        call = converted({**random_call(heads=2, **CALLS[shape]), **RULES[rule]}, DEVICE, torch.float16)
        assert_equals_formula(call, TOLERANCE[torch.float16])
        assert launched.call_count == 2

    @pytest.mark.parametrize("extra", [{"mask": torch.eye(7, 12) == 0}, {"bias": torch.eye(7, 12)}])
    def test_other_calls_go_to_the_slabs(self, launched, extra):
        call = converted({**random_call(), "alpha": 1.0, **extra}, DEVICE, torch.float16)
        assert_equals_formula(call, TOLERANCE[torch.float16])
        launched.assert_not_called()
