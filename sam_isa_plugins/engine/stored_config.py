"""Reads the config stored in a checkpoint as data, and builds from it without calling what it pleases."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest import mock

from mmengine.registry import Registry

from ..compat.package_bases import TOOLBOXES
from ..errors import InputError
from .config import nested_dicts


def read_stored_setting(text: str, name: str, source: str) -> Any:
    """The value assigned to `name`, which must consist of literals and `dict(...)` alone."""
    try:
        for statement in reversed(ast.parse(text).body):
            match statement:
                case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                    return ast.literal_eval(_DictCallsToLiterals().visit(value))
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(f"{source}: its stored config is not plain data, and is never executed") from None
    raise InputError(f"{source}: its stored config has no {name}")


class _DictCallsToLiterals(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
                return ast.Dict([ast.Constant(item.arg) for item in keywords], [item.value for item in keywords])
            case ast.Call(func=ast.Name(id="dict"), args=[ast.Dict() as literal], keywords=[]):
                return literal
        return node


@contextmanager
def only_registered_types(config: Mapping[str, Any], source: str) -> Iterator[None]:
    """While `config` is built. A registry imports and calls whatever dotted name it doesn't know.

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
        mock.patch.object(Registry, "get", get),
        mock.patch("mmengine.registry.registry.get_object_from_string", return_value=None),
    ):
        yield
