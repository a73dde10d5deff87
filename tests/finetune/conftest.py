import pytest

from support.sam import write_tiny_vit
from support.seg import sam_isa


@pytest.fixture(scope="session")
def tiny_vit(tmp_path_factory):
    return write_tiny_vit(tmp_path_factory.mktemp("private") / "vit.safetensors")


@pytest.fixture(scope="session")
def finetune(tiny_vit):
    model = ["--model", "timm:test_vit", "--base", tiny_vit, "--size", 32, "--scale", "whole", "--precision", "float32"]
    return lambda *arguments: sam_isa("finetune", *model, *arguments)
