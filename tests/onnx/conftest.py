import pytest

from support.sam import write_shapes, write_tiny_vit
from support.seg import sam_isa


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A model that has learnt two kinds of shape, and its ONNX file."""
    root = tmp_path_factory.mktemp("deployment")
    data, base = write_shapes(root / "data", 10, (0, 1, 2)), write_tiny_vit(root / "vit.safetensors")
    options = ["--model", "timm:test_vit", "--base", base, "--size", 48, "--scale", "whole", "--precision", "float32"]
    names = ["--classes", "background", "a|b", "<dog>"]
    assert sam_isa("finetune", data, *options, *names, "--epochs", 10, "--work-dir", root / "run") == 0
    assert sam_isa("export", root / "run", "--out", root / "run/model.onnx") == 0
    return root / "run"
