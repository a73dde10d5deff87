"""The scores of one set of images, as the commands print and store them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from prettytable import PrettyTable

_LARGE_NUMBERS = ("BER", "HD95", "volumeError")


@dataclass(frozen=True)
class Summary:
    """A measure of one class has the key `MEASURE.NAME`.

    Attributes:
        interval: the headline's 95 % interval. None where the set has only one group, or no such score.
        count: how many images or volumes were scored.
        groups: how many independent groups they form.
        names: those of the classes.
        measured_in: the units of the measures that are lengths or volumes.
        volumes: the name and the scores of each, where volumes were scored.
    """

    scores: Mapping[str, float]
    headline: str
    interval: tuple[float, float] | None = None
    count: int = 0
    groups: int = 0
    names: tuple[str, ...] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)
    lower_is_better: frozenset[str] = frozenset()
    measured_in: Mapping[str, str] = field(default_factory=dict)
    volumes: Sequence[Mapping[str, Any]] = ()

    @property
    def unit(self) -> str:
        return "volumes" if self.volumes else "images"

    def to_dict(self) -> dict[str, Any]:
        interval = self.interval and list(self.interval)
        volumes = {"units": dict(self.measured_in), "volumes": list(self.volumes)} if self.volumes else {}
        return {**self.scores, "headline": self.headline, "interval": interval, "groups": self.groups, **volumes}

    @property
    def overall(self) -> dict[str, float]:
        return {key: score for key, score in self.scores.items() if self._class_in(key) is None}

    @property
    def by_class(self) -> dict[str, dict[str, float]]:
        """For each measure that single classes have, the score of each class that has one."""
        measures: dict[str, dict[str, float]] = {}
        for key, score in self.scores.items():
            if (name := self._class_in(key)) is not None:
                measures.setdefault(key.removesuffix(f".{name}"), {})[name] = score
        return measures

    def describe(self) -> str:
        return f"{self.describe_scores()}\n{self.describe_interval(4)}"

    def describe_scores(self) -> str:
        """A table with a row for each class, if they have scores, and then a line for each other measure."""
        lines = []
        if by_class := self.by_class:
            table = PrettyTable(["class", *by_class], align="r")
            table.align["class"] = "l"
            for name in self.names:
                if any(name in scores for scores in by_class.values()):
                    table.add_row([name, *(spell_score(key, scores.get(name), 4) for key, scores in by_class.items())])
            lines.append(str(table))
        width = max(map(len, self.overall), default=0)
        for key, score in self.overall.items():
            remark = f"  {self.meanings[key]}" if isinstance(score, int) and key in self.meanings else ""
            unit = "%" if key == "BER" else self.measured_in.get(key, "")
            lines.append(f"{key:<{width}}  {spell_score(key, score, 4)} {unit}".rstrip() + remark)
        return "\n".join(lines)

    def describe_interval(self, digits: int = 3) -> str:
        if self.headline not in self.scores:
            return f"There is no {self.headline}, because nothing was there to find."
        if self.interval is None:
            return f"{self.headline} has no interval, because that needs at least two independent {self.unit}."
        low, high = (spell_score(self.headline, end, digits) for end in self.interval)
        drawn = f"{self.count} {self.unit}" if self.groups == self.count else f"{self.groups} groups of {self.unit}"
        return f"The 95 % interval of {self.headline} is {low} to {high}, from resampling {drawn}."

    def _class_in(self, key: str) -> str | None:
        # "Dice@0.5" is a measure of its own, even where a class is called "5".
        endings = [] if key in self.meanings else [name for name in self.names if key.endswith(f".{name}")]
        return max(endings, key=len, default=None)


def spell_score(measure: str, score: float | None, digits: int = 3) -> str:
    if score is None:
        return "–"
    return str(score) if isinstance(score, int) else f"{score:.{2 if measure in _LARGE_NUMBERS else digits}f}"
