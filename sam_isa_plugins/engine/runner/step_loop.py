"""An iteration-based loop that resumes at once. mmengine's loads and discards every earlier batch."""

import itertools
from collections.abc import Iterator
from typing import Any

from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner, loops
from torch.utils.data import DataLoader, Dataset, IterableDataset

from ...errors import InputError
from ...patching import replaced
from ..hooks.epoch_seed import sampler_of, seed_everything, seed_sampler

_DATA, _MODEL = 1, 2  # They tell a step's two streams of random numbers apart.


@LOOPS.register_module()
class SeededIterBasedTrainLoop(IterBasedTrainLoop):
    """Draws a step's randomness from (seed, step, rank) alone, so that no earlier batch matters to it."""

    def __init__(self, runner: Runner, dataloader: Any, *args: Any, **kwargs: Any) -> None:
        # mmengine's iterator would start workers now, before a resume says where. `run_iter` fetches the batches.
        with replaced(loops, "_InfiniteDataloaderIterator", lambda loader: _Placeholders()):
            super().__init__(runner, dataloader, *args, **kwargs)
        self._batches: Iterator[Any] | None = None

    def run(self) -> Any:
        try:
            return super().run()
        finally:
            self._batches = None  # This ends the workers.

    def run_iter(self, data_batch: Any) -> None:
        if self._batches is None:
            self._batches = self._remaining_batches()
        data_batch = next(self._batches)
        seed_everything(self.runner.seed, self.iter, self.runner.rank, _MODEL)
        super().run_iter(data_batch)

    def _remaining_batches(self) -> Iterator[Any]:
        loader = self.dataloader
        if isinstance(loader.dataset, IterableDataset) or loader.batch_sampler is None:  # It has no indices to skip.
            return itertools.islice(loops._InfiniteDataloaderIterator(loader), self.iter, None)
        seed_sampler(self.runner)
        shared = ("num_workers", "collate_fn", "pin_memory", "timeout", "worker_init_fn", "prefetch_factor")
        remaining = DataLoader(
            _SeededBatches(loader.dataset, self.runner.seed, self.runner.rank),
            batch_size=None,
            sampler=itertools.islice(enumerate(_indices_without_end(loader)), self.iter, None),
            multiprocessing_context=loader.multiprocessing_context,
            **{name: getattr(loader, name) for name in shared},
        )
        return iter(remaining)


class _SeededBatches(Dataset):
    def __init__(self, dataset: Dataset, seed: int, rank: int) -> None:
        self.dataset, self.seed, self.rank = dataset, seed, rank

    def __getitem__(self, batch: tuple[int, list[int]]) -> list[Any]:
        step, indices = batch
        seed_everything(self.seed, step, self.rank, _DATA)
        return [self.dataset[index] for index in indices]


class _Placeholders:
    """Stands in for mmengine's iterator of batches, and gives None for each."""

    def __next__(self) -> None:
        return None

    def skip_iter(self, steps: int) -> None:
        """The onedl fork of mmengine calls this on resuming. There is nothing to skip."""


def _indices_without_end(loader: Any) -> Iterator[list[int]]:
    sampler = sampler_of(loader)
    for epoch in itertools.count():
        if hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
        batches = iter(loader.batch_sampler)
        if (first := next(batches, None)) is None:
            raise InputError("train_dataloader has too few samples for one batch")
        yield first
        yield from batches
