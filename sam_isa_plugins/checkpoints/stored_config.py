"""Reads the config stored in a checkpoint as data. mmengine would execute it."""

import ast
from typing import Any

from ..errors import InputError
from .sources import Source


def read_stored_setting(text: str, name: str, source: Source) -> Any:
    """The value assigned to `name`, if any, which must consist of literals and `dict(...)` alone."""
    try:
        for statement in reversed(ast.parse(text).body):
            match statement:
                case ast.Assign(targets=[ast.Name(id=target)], value=value) if target == name:
                    return ast.literal_eval(_DictCallsToLiterals().visit(value))
    except (SyntaxError, ValueError, TypeError, RecursionError):
        raise InputError(f"{source}: its stored config is not plain data, and is never executed") from None
    return None


class _DictCallsToLiterals(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
                return ast.Dict([ast.Constant(item.arg) for item in keywords], [item.value for item in keywords])
            case ast.Call(func=ast.Name(id="dict"), args=[ast.Dict() as literal], keywords=[]):
                return literal
        return node
