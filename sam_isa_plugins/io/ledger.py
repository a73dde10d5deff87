"""The account of what a user gave: each file or entry is either used, or named with the reason why it isn't."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError


class Item(NamedTuple):
    """A file or, with `entry`, something in it: a frame, a shape, or an image that it lists."""

    path: Path
    entry: str = ""


class Reason(NamedTuple):
    """`text` follows a count, as in "3 without labels". `is_lost_label` says that a run should stop and ask."""

    text: str
    is_lost_label: bool = False


_MOST_PLACES = 10  # that get a line each, for one reason
UNRECOGNISED = Reason("not read as an image or as labels")


class Ledger:
    """Whatever is given counts as left out until it is used, so nothing goes unsaid because a reader forgot it."""

    def __init__(self) -> None:
        self._reasons: dict[Item, Reason | None] = {}
        self.used_shapes = 0  # Shapes are many, so only those that are left out are entered one by one.

    def give(self, items: Iterable[Path | Item]) -> None:
        for item in map(_as_item, items):
            self._reasons.setdefault(item, UNRECOGNISED)

    def use(self, items: Iterable[Path | Item]) -> None:
        self._reasons.update(dict.fromkeys(map(_as_item, items)))

    def leave_out(self, items: Iterable[Path | Item], reason: str, is_lost_label: bool = False) -> None:
        """Replaces whatever was recorded for the items before."""
        self._reasons.update(dict.fromkeys(map(_as_item, items), Reason(reason, is_lost_label)))

    def add(self, other: "Ledger") -> None:
        """Joins two accounts. An item that either has used is used, as a shared folder of masks is."""
        self._reasons |= {item: why for item, why in other._reasons.items() if self._reasons.get(item, UNRECOGNISED)}

    @property
    def given(self) -> list[Item]:
        return list(self._reasons)

    @property
    def used(self) -> list[Item]:
        return [item for item, reason in self._reasons.items() if reason is None]

    @property
    def left_out(self) -> dict[Item, Reason]:
        return {item: reason for item, reason in self._reasons.items() if reason}

    def lines(self, only_lost_labels: bool = False) -> list[str]:
        """One line for each reason in each folder, or in each file of entries. Lost labels come first."""
        by_reason: dict[Reason, dict[Path, list[str]]] = defaultdict(lambda: defaultdict(list))
        for (path, entry), reason in self.left_out.items():
            if reason.is_lost_label or not only_lost_labels:
                by_reason[reason][path if entry else path.parent].append(entry or path.name)
        lines = []
        for why in sorted(by_reason, key=lambda why: (not why.is_lost_label, why == UNRECOGNISED, min(by_reason[why]))):
            places = sorted(by_reason[why].items())
            lines += [f"{path}: {len(names)} {why.text} ({some_of(names)})" for path, names in places[:_MOST_PLACES]]
            if rest := places[_MOST_PLACES:]:
                lines.append(f"{len(rest)} more places: {sum(len(names) for _, names in rest)} {why.text}")
        return lines

    def listing(self) -> str:
        """Every item that is left out, on a line of its own."""
        items = sorted(self.left_out.items())
        return "".join(f"{path}{f', {entry}' if entry else ''}: {reason.text}\n" for (path, entry), reason in items)

    def require_no_lost_labels(self, option: str) -> None:
        """Asks about unused files or entries that look like labels. With `option`, a run goes on without them."""
        if lines := self.lines(only_lost_labels=True):
            more = ", and more elsewhere" if lines[1:] else ""
            raise InputError(
                f"{lines[0]}{more}. These look like labels, and would go unused: add their images or correct their "
                f"names, or go on without them with {option}"
            )

    def summary(self) -> str:
        """For example "12 files: 10 used, 2 left out"."""
        counts = Counter((bool(item.entry), reason is None) for item, reason in self._reasons.items())
        counts[True, True] += self.used_shapes
        return "; ".join(
            f"{used + left_out} {unit}: {used} used, {left_out} left out"
            for unit, are_entries in (("files", False), ("entries in them", True))
            for used, left_out in [(counts[are_entries, True], counts[are_entries, False])]
            if used + left_out
        )


def some_of(names: Sequence[str]) -> str:
    """The first three names, and how many follow."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _as_item(item: Path | Item) -> Item:
    return item if isinstance(item, Item) else Item(item)
