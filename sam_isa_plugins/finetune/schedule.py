"""How long a run trains. Users count in epochs: passes over the images, or over all of their tiles."""

import math
from dataclasses import dataclass

from .recipes import Budget

# A run validates and saves about four times. It takes the first of these counts that divides its views.
_ROUNDS = (4, 3, 5, 2, 6, 7)


@dataclass(frozen=True)
class Schedule:
    """A round ends with a validation and a checkpoint. mmengine's logs and checkpoints call it an epoch."""

    images: int
    tiles: int  # the views that cover one image, and so make up its share of an epoch
    rounds: int
    repeats: int  # the views of each image in a round
    batch_size: int

    @classmethod
    def of(cls, epochs: float | None, budget: Budget, images: int, tiles: int, batch_size: int) -> "Schedule":
        """The epochs of a planned schedule, when they are asked for, give that same schedule."""
        epochs = epochs or budget.epochs
        views = max(round(epochs * tiles), 1) if epochs else _planned_views(budget, images, tiles)
        one_an_epoch = 1 if views % tiles else views // tiles
        rounds = one_an_epoch if budget.epochs else next((n for n in _ROUNDS if views % n == 0), one_an_epoch)
        return cls(images, tiles, rounds, views // rounds, batch_size)

    @property
    def epochs(self) -> float:
        """With the fewest decimals that still name this schedule."""
        views = self.rounds * self.repeats
        candidates = (round(views / self.tiles, decimals) for decimals in range(16))
        return next(epochs for epochs in candidates if round(epochs * self.tiles) == views)

    @property
    def steps(self) -> int:
        return self.rounds * math.ceil(self.images * self.repeats / self.batch_size)


def _planned_views(budget: Budget, images: int, tiles: int) -> int:
    """Of each image: a number within 3 % of the budget that can be divided into rounds, or else the nearest."""
    wanted = round(min(max(budget.views, budget.least_passes * images), budget.most_epochs * images * tiles) / images)
    candidates = (max(round(wanted / rounds), 1) * rounds for rounds in _ROUNDS)
    return min(candidates, key=lambda views: max(abs(views / wanted - 1), 0.03))
