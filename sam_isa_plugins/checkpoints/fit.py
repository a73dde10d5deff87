"""How a checkpoint differs from the model that loads it. mmengine only logs that, and goes on with random weights."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from ..errors import InputError
from .stored_config import read_stored_setting

_SIZE_MISMATCH = re.compile(r"size mismatch for (\S+): .*?(\[[\d, ]*\]).*?(\[[\d, ]*\])")
_ALPHA = "rule.alpha"


@dataclass
class Differences:
    """The first three lists are about tensors. `settings` has phrases such as "mask_ratio was 0.25, and is 0.5"."""

    misshapen: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        kinds = {"of another shape": self.misshapen, "missing": self.missing, "left over": self.surplus}
        tensors = "; ".join(f"{len(keys)} {kind} ({_first_of(keys)})" for kind, keys in kinds.items() if keys)
        return ". ".join([*([f"Tensors: {tensors}"] if tensors else []), *self.settings])

    def compare_settings(self, model: nn.Module, checkpoint: Mapping[str, Any], source: object) -> None:
        """Asks each module that has a method `settings_that_differ` about the model config in a training checkpoint."""
        asked = [module for module in model.modules() if hasattr(module, "settings_that_differ")]
        text = checkpoint.get("meta", {}).get("cfg")
        if not (asked and text):
            return
        try:
            stored_model = read_stored_setting(text, "model", str(source))
        except InputError:  # A config that is not plain data is never executed, so only the tensors can be compared.
            return
        for module in asked if stored_model else ():
            self.settings += module.settings_that_differ(stored_model)  # type: ignore[operator]

    def refuse(self, source: object, model: str = "the config's model") -> None:
        """Raises if there is any difference."""
        if self:
            raise InputError(f"{source} does not fit {model}. {self}")


@contextmanager
def recording_differences(model: nn.Module) -> Iterator[Differences]:
    """Records what PyTorch's or mmengine's loader finds while it loads a state into `model`. It then reports nothing.

    Comparing the names beforehand would not do, because many modules convert older checkpoints as they load them.
    """
    found = Differences()
    shape_errors: list[list[str]] = []

    def before(state: dict[str, Tensor], prefix: str, *loaders_lists: Any) -> None:
        shape_errors.append(loaders_lists[-1])
        # `inhibited` fills in the α that a stock checkpoint lacks. One that has only some was trained with others.
        if any(key.endswith(_ALPHA) for key in state):
            found.missing += [key for key in model.state_dict() if key.endswith(_ALPHA) and prefix + key not in state]

    def after(_: nn.Module, keys: Any) -> None:
        errors = shape_errors.pop()
        found.misshapen += map(_shortened, errors)
        missing = (key for key in keys.missing_keys if not key.endswith("num_batches_tracked"))
        found.missing = list(dict.fromkeys([*found.missing, *missing]))
        # Early checkpoints of the model zoos hold the preprocessor's mean and deviation, which are not learned.
        found.surplus += [key for key in keys.unexpected_keys if not key.startswith("data_preprocessor.")]
        for reported in (errors, keys.missing_keys, keys.unexpected_keys):
            reported.clear()

    with model._register_load_state_dict_pre_hook(before), model.register_load_state_dict_post_hook(after):
        yield found


def load_exactly(model: nn.Module, state: Mapping[str, Tensor], source: object, name: str = "its model") -> None:
    """Loads `state`, and raises an error that names `source` if any tensor is missing, left over or misshapen."""
    try:
        with recording_differences(model) as differences:
            model.load_state_dict(state, strict=False)
    except InputError as error:  # A module has refused its own part, without knowing the file.
        raise InputError(f"{source}: {error}") from None
    differences.refuse(source, name)


def _shortened(error: str) -> str:
    match = _SIZE_MISMATCH.match(error)
    return f"{match[1]} is {match[2]}, not {match[3]}" if match else " ".join(error.split())


def _first_of(items: list[str]) -> str:
    return ", ".join(items[:2]) + (", ..." if items[2:] else "")
