"""Builds from the config in a weights file without calling whatever it names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mmengine.registry import Registry
from mmengine.registry import registry as registry_module

from ...checkpoints.strict_loading import strict_checkpoint_loading
from ...compat.package_bases import TOOLBOXES
from ...errors import InputError
from ...patching import replaced
from .loading import nested_dicts


@contextmanager
def only_registered_types(config: Mapping[str, Any], source: str) -> Iterator[None]:
    """Refuses unregistered types while `config` is built. A registry would import and call any dotted name.

    The lookup itself is guarded, because names also hide under other keys than `type`.
    """
    stock_get = Registry.get

    def refuse(name: Any) -> InputError:
        return InputError(f"{source} names {name!r}, which is not a registered type. If it is yours, import it first")

    def get(registry: Registry, key: str) -> Any:
        if key.rpartition(".")[0] not in ("", "mmengine", *TOOLBOXES):
            raise refuse(key)
        if (found := stock_get(registry, key)) is None:
            raise refuse(key)
        return found

    for part in nested_dicts(config):
        if part.get("_scope_") not in (None, *TOOLBOXES):
            raise refuse(part["_scope_"])
    with (
        replaced(Registry, "get", get),
        replaced(registry_module, "get_object_from_string", lambda name: None),
        strict_checkpoint_loading(),  # A constructor may read a file that the config names.
    ):
        yield
