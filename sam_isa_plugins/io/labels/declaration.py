"""What the user says of a set's labels: --classes NAME[=VALUE[,VALUE...]]... and --ignore VALUE..."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from .classes import BINARY, MaskClasses, parse_value
from .codes import Value, code_of, describe, listing, value_of

OTHER = "other"


@dataclass(frozen=True)
class Declaration:
    """A class without values takes the next of those that the masks hold."""

    names: tuple[str, ...] = ()
    values: tuple[tuple[Value, ...], ...] = ()
    ignore: tuple[Value, ...] = ()
    other: int | None = None
    foreground_only: bool = False  # One name was given, and the background is implied.

    @classmethod
    def parse(
        cls, classes: Sequence[str] | None, ignore: Sequence[str] | None, parse: Callable[[str], Value] = parse_value
    ) -> "Declaration":
        entries = [entry.partition("=") for entry in classes or ()]
        if foreground_only := len(entries) == 1:
            entries.insert(0, (BINARY.names[0], "", ""))
        words = [listed.split(",") if sign else [] for _, sign, listed in entries]
        others = [label for label, listed in enumerate(words) if OTHER in listed]
        if len(others) > 1:
            raise InputError(f"--classes: only one class can take the value '{OTHER}'")
        return cls(
            tuple(name for name, _, _ in entries),
            tuple(tuple(parse(word) for word in listed if word != OTHER) for listed in words),
            tuple(parse(word) for listed in ignore or () for word in str(listed).split(",")),
            others[0] if others else None,
            foreground_only,
        )

    @property
    def has_values(self) -> bool:
        return any(self.values) or self.other is not None

    @property
    def listed(self) -> list[Value]:
        return [value for values in (*self.values, self.ignore) for value in values]

    def translated(self, translate: Callable[[Value], Value]) -> "Declaration":
        values = tuple(tuple(map(translate, values)) for values in self.values)
        return replace(self, values=values, ignore=tuple(map(translate, self.ignore)))

    def complete(self, found: Sequence[int], where: Callable[[int], object]) -> MaskClasses:
        """Shares out the `found` codes that are not listed, in their order. `where` names a file that has one."""
        listed = set(map(code_of, self.listed))
        left = [code for code in found if code not in listed]
        values = [list(values) for values in self.values]
        waiting = [label for label, given in enumerate(values) if not given and label != self.other]
        if waiting == [0] and self.other is None:  # A background takes whatever is no other class.
            values[0], left = [value_of(code) for code in left or [_unused(listed)]], []
        elif len(left) >= len(waiting):
            for label in waiting:
                values[label] = [value_of(left.pop(0))]
        else:
            raise InputError(
                f"--classes: the masks have {listing(left) or 'no value'} left for "
                f"{', '.join(self.names[label] for label in waiting)}; give each as NAME=VALUE"
            )
        if self.other is not None and not values[self.other]:
            taken = {code_of(value) for given in values for value in given} | listed
            values[self.other] = [_unused(taken, self.other)]
        if left and self.other is None:
            raise InputError(
                f"{where(left[0])}: the value {describe(left[0])} is in no class (all such: {listing(left)}); "
                f"add each to --classes as NAME=VALUE or to --ignore, or give one class the value '{OTHER}'"
            )
        firsts, aliases = tuple(given[0] for given in values), tuple(tuple(given[1:]) for given in values)
        return MaskClasses(self.names, firsts, ignore=self.ignore, aliases=aliases, other=self.other)


def _unused(taken: set[int], label: int = 0) -> int:
    """A value to write a class in, where the masks give it none."""
    return next(level for level in (255 if label else 0, 255, *range(65536)) if level not in taken)
