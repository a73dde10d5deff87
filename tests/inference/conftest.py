import json

import pytest

from sam_isa_plugins.cli.main import main


@pytest.fixture
def predict(tmp_path):
    """Runs `sam-isa predict` on paths below `tmp_path`, and returns its status."""

    def run(*options, inputs=("in",), model="model.onnx", out="out"):
        arguments = [tmp_path / model, *(tmp_path / name for name in inputs), "--out", tmp_path / out, *options]
        return main(["predict", *map(str, arguments)])

    return run


@pytest.fixture
def score(tmp_path):
    """Runs `sam-isa score`, and returns its JSON, or its status if it fails."""

    def run(*options, found="out", truth="truth"):
        arguments = [tmp_path / found, tmp_path / truth, "--json", tmp_path / "scores.json", *options]
        return main(["score", *map(str, arguments)]) or json.loads((tmp_path / "scores.json").read_text())

    return run
