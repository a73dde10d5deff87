"""A guide's settings change no tensor, so only the stored config can tell that they differ."""

import pytest

from sam_isa_plugins.seg.trained import read_trained_model, write_adapter_file
from support.seg import sam_isa

GUIDES = "model.backbone.adapter.guides"


@pytest.mark.parametrize("kind", ["checkpoint", "adapter"])
def test_testing_refuses_other_guide_settings(kind, tiny_run, tmp_path, capsys):
    write_adapter_file(adapter := tmp_path / "adapter.safetensors", read_trained_model(tiny_run.checkpoint))
    model = adapter if kind == "adapter" else tiny_run.checkpoint
    command = ["test", tiny_run.config, model, "--work-dir", tmp_path, "--cfg-options"]
    assert sam_isa(*command, f"{GUIDES}.0.weight=0.5", f"{GUIDES}.1.mask_ratio=0.1") == 2
    message = capsys.readouterr().err
    assert "weight of PatchEmbeddingGuide was 1.0, and is 0.5" in message and "was 0.25, and is 0.1" in message
    assert sam_isa(*command, f"{GUIDES}.1.mask_ratio=0.25") == 0
