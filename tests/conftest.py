import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from yapf.yapflib import yapf_api

from sam_isa_plugins.cli.startup import collect_garbage_less

collect_garbage_less()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# mmengine lays a config's text out anew each time that it logs or saves it, which is three quarters of a tiny run's
# time. The text is valid Python without that. Tests that start a process of their own still get the real formatter.
yapf_api.FormatCode = lambda text, **_: (text, False)

# A container may see a card that it wasn't given, for which every command would stop.
if not shutil.which("nvidia-smi"):
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")

# What `make test-quick` runs: a part of each layer, with few subprocesses and nothing from the hub.
QUICK = [
    *("test_layers.py", "docs/test_links.py", "stored", "checkpoints", "io", "measures", "report", "inference"),
    *(
        "ops/test_attention.py",
        "ops/test_linear.py",
        "models/test_isa_vit.py",
        "models/test_inhibited.py",
        "models/test_attention_maps.py",
    ),
    *("engine/test_overrides.py", "engine/test_progress.py", "engine/test_resuming.py", "engine/test_weight_decay.py"),
    *("seg/test_dataset.py", "seg/test_losses.py", "seg/test_metric.py", "seg/test_standard_tools.py"),
    *("cls/test_datasets.py", "cls/test_metrics.py", "det/test_aodo.py", "cli/test_predict.py", "cli/test_score.py"),
    *("cli/test_inspect.py", "finetune", "models/test_timm_encoder.py", "seg/test_augmentation.py"),
]


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        is_listed = any(item.path.is_relative_to(Path(__file__).parent / name) for name in QUICK)
        if is_listed and not {"real_data", "hub"} & set(item.fixturenames):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SAM_ISA_TEST_DATA")
    if not folder:
        pytest.skip("SAM_ISA_TEST_DATA does not name a folder of real test data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def hub():
    """Turns OWNER/NAME into an hf:// name, and skips the test where the model can't be had."""
    from huggingface_hub import hf_hub_download

    def name_of(repository):
        try:
            hf_hub_download(repository, "model.safetensors")
        except OSError as error:
            pytest.skip(f"{repository} can't be downloaded: {error}")
        return f"hf://{repository}"

    return name_of


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A file in Meta's format, for `support.sam.TINY_ARCH`."""
    import torch

    from support.sam import tiny_sam_state

    path = tmp_path_factory.mktemp("base") / "sam_tiny.pth"
    torch.save(tiny_sam_state(seed=0), path)
    return str(path)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny_base):
    """The tiny Kvasir recipe, trained once without interruption."""
    from support.sam import write_shapes
    from support.seg import sam_isa, write_tiny_config

    root = tmp_path_factory.mktemp("tiny_run")
    data = write_shapes(root / "Kvasir-SEG", 15)
    config = write_tiny_config(root / "tiny.py", root, tiny_base, **{"optim_wrapper.optimizer.lr": 1e-3})
    assert sam_isa("train", config, "--work-dir", root / "run") == 0
    return SimpleNamespace(config=config, data=data, work_dir=root / "run", checkpoint=str(root / "run/epoch_3.pth"))
