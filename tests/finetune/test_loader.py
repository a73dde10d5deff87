"""The training loader, as it is set up for a GPU."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine.registry import DefaultScope
from mmengine.runner import Runner

from sam_isa_plugins.engine.machine.choice import Machine
from sam_isa_plugins.finetune import Settings
from sam_isa_plugins.finetune.prepare import prepare
from sam_isa_plugins.finetune.work_dir import WorkDir
from sam_isa_plugins.io import DataOptions
from sam_isa_plugins.seg import Remember, RememberHook
from support.sam import write_shapes

DOCKERS_SHARED_MEMORY = 64 * 2**20


def prepared(folder, **settings):
    data = DataOptions([str(write_shapes(folder / "set", 5))])
    settings = Settings(data, model="dinov2-s", scale="whole", workers=4, **settings)
    run = prepare(settings, WorkDir(folder), Machine(torch.device("cpu"), torch.float32))
    run.data.manifest.save(folder / "manifest.json")
    with DefaultScope.overwrite_default_scope("mmseg"):
        return Runner.build_dataloader(run.cfg.train_dataloader, seed=0)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_decode_nothing_in_any_epoch(tmp_path):
    loader = prepared(tmp_path, size=56, epochs=8)
    RememberHook().before_train(SimpleNamespace(train_dataloader=loader))
    shutil.rmtree(tmp_path / "set")
    assert [sum(len(batch["inputs"]) for batch in loader) for _ in range(2)] == [8, 8]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="only Linux has this limit")
@pytest.mark.parametrize(("size", "workers"), [(448, 4), (518, 2)])
def test_the_batches_in_flight_fit_dockers_shared_memory(size, workers, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=DOCKERS_SHARED_MEMORY))
    loader = prepared(tmp_path, size=size, batch_size=8)
    view = loader.dataset[0]
    batch_bytes = 8 * (view["inputs"].nbytes + view["data_samples"].gt_sem_seg.data.nbytes)
    assert loader.num_workers == workers
    assert (loader.num_workers * loader.prefetch_factor + 2) * batch_bytes <= DOCKERS_SHARED_MEMORY


def test_one_image_keeps_each_annotators_mask():
    def read(results):
        return {**results, "gt_seg_map": np.full(1, int(results["seg_map_path"]))}

    remember = Remember([read])
    masks = [remember({"img_path": "a.png", "seg_map_path": mask})["gt_seg_map"][0] for mask in "1212"]
    assert masks == [1, 2, 1, 2]
