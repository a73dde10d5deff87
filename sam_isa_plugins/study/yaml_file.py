"""Reads YAML so that a value means what it would mean in `--cfg-options`, and a name stays as it was written."""

import ast
import re
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError
from ..io.text import read_lines

_NAMING_KEYS = ("baseline", "from", "title")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be text", problem_mark=key.start_mark)
            if key.value in seen:  # YAML would silently keep the last.
                raise yaml.MarkedYAMLError(problem=f"{key.value} is there twice", problem_mark=key.start_mark)
            seen.add(key.value)
        self.flatten_mapping(node)
        return {key.value: self._value_under(key.value, value) for key, value in node.value}

    def _value_under(self, key: str, node: Any) -> Any:
        is_name = key in _NAMING_KEYS and isinstance(node, yaml.ScalarNode)
        return node.value if is_name else self.construct_object(node, deep=True)


# To YAML 1.1 alone, 1e-3, None and (224, 224) are text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), None)
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"None$"), None)
_Loader.add_implicit_resolver("!tuple", re.compile(r"\([-+\d.e, ]*,[-+\d.e, ]*\)$"), None)
_Loader.add_constructor("!tuple", lambda _, node: ast.literal_eval(node.value))


def read_yaml(path: Path) -> Any:
    text = "\n".join(read_lines(path))
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, SyntaxError, RecursionError) as error:
        raise InputError(f"{path}: can't be read as YAML: {' '.join(str(error).split())}") from None
