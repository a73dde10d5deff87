"""Evaluates the parts of a plan, and saves each result so that an interrupted run goes on where it stopped."""

import copy
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import broadcast_object_list, is_main_process
from mmengine.evaluator import Evaluator
from mmengine.runner import Runner
from mmpretrain.registry import DATASETS
from tqdm import tqdm

from ...engine.config.model_loading import evaluated_dataset, trained_model
from ...engine.machine.choice import Machine
from ...engine.runner.processes import gather_through_process_group
from ...errors import InputError
from ...io.atomic import open_atomically
from .plan import Part, Plan


@dataclass(frozen=True)
class Run:
    """One trained model. `identity` changes with the precision, and with whatever in the config or weights matters."""

    name: str
    model: Any
    identity: str

    @classmethod
    def load(cls, cfg: Config, checkpoint: str | None, machine: Machine) -> "Run":
        model = trained_model(cfg, checkpoint, machine)
        digest = hashlib.sha256(repr([cfg.model, cfg.get("data_preprocessor")]).encode())
        if machine.dtype != torch.float32:
            digest.update(machine.precision.encode())
        for tensor in model.state_dict().values():
            digest.update(tensor.cpu().flatten().view(torch.uint8).numpy())
        return cls(checkpoint or cfg.get("load_from") or "pretrained weights", model, digest.hexdigest())


@dataclass(frozen=True)
class Result:
    """A part's number of samples, and its metric's scores for each run."""

    part: Part
    samples: int
    scores: list[dict[str, float]]


class Progress:
    """Keeps finished evaluations in a file, each under a digest of its model, its pipeline and its list of samples."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            saved = [json.loads(path.read_bytes()) if is_main_process() and path.exists() else {}]
        except ValueError:
            raise InputError(f"{path} is damaged: delete it to start afresh") from None
        broadcast_object_list(saved)  # All processes must skip the same parts, whether or not they share the file.
        self.finished: dict[str, dict[str, float]] = saved[0]

    def add(self, key: str, scores: dict[str, float]) -> None:
        self.finished[key] = scores
        if is_main_process():
            with open_atomically(self.path, "w") as file:
                json.dump(self.finished, file)


def load_runs(cfg: Config, checkpoints: Sequence[str], machine: Machine, num_classes: int) -> list[Run]:
    cfg = copy.deepcopy(cfg)
    for part in (cfg.model.head, cfg.model.get("data_preprocessor", {}), cfg.get("data_preprocessor", {})):
        if "num_classes" in part:
            part["num_classes"] = num_classes
    return [Run.load(cfg, checkpoint, machine) for checkpoint in checkpoints] or [Run.load(cfg, None, machine)]


def evaluate_plan(
    cfg: Config, plan: Plan, runs_for: Callable[[Part], Sequence[Run]], progress: Progress
) -> list[Result]:
    pipeline = evaluated_dataset(cfg)["pipeline"]
    results = []
    for part in plan.parts:
        dataset = DATASETS.build({**part.dataset, "pipeline": pipeline, "test_mode": True})
        data = hashlib.sha256(repr([part, pipeline]).encode() + dataset.data_bytes.tobytes()).hexdigest()
        scores = []
        for run in runs_for(part):
            key, title = f"{run.identity}-{data}", f"{part.title}: {run.name}"
            if key not in progress.finished:
                progress.add(key, _evaluate(cfg, run.model, dataset, part.metric, title))
            elif is_main_process():
                print(f"{title}: done earlier")
            scores.append(progress.finished[key])
        results.append(Result(part, len(dataset), scores))
    return results


@torch.no_grad()
def _evaluate(cfg: Config, model: Any, dataset: Any, metric: str, title: str) -> dict[str, float]:
    sampler = {"type": "DefaultSampler", "shuffle": False}
    loader = Runner.build_dataloader(
        {**cfg.test_dataloader, "dataset": dataset, "sampler": sampler, "drop_last": False}
    )
    evaluator = Evaluator({"type": metric})
    gather_through_process_group(evaluator)
    evaluator.dataset_meta = dataset.metainfo
    for batch in tqdm(loader, title, unit="batch", mininterval=5, disable=not is_main_process()):
        evaluator.process(model.test_step(batch), batch)
    return {name.partition("/")[2]: value for name, value in evaluator.evaluate(len(dataset)).items()}
