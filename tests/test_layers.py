"""Imports point up the list in docs/architecture.md, and the toolbox packages stay apart."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "sam_isa_plugins"
ORDER = (
    "allocator,errors,patching,precisions ops measures io checkpoints compat models engine report inference "
    "seg,cls,det finetune study cli"
)
LAYERS = [set(names.split(",")) for names in ORDER.split()]
TOOLBOXES = {"mmseg", "mmdet", "mmpretrain"}
FORBIDDEN = {
    "ops": {"mmengine", "mmcv", *TOOLBOXES},
    **{layer: {"torch", "mmengine", "mmcv", *TOOLBOXES} for layer in ("measures", "io", "report", "inference")},
    "models": TOOLBOXES,
    "engine": TOOLBOXES,
    "seg": TOOLBOXES - {"mmseg"},
    "finetune": TOOLBOXES - {"mmseg"},
    "study": TOOLBOXES,
    "cls": TOOLBOXES - {"mmpretrain"},
    "det": TOOLBOXES - {"mmdet"},
}


def imports_of(path):
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def test_every_package_has_its_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= set().union(*LAYERS[1:])


@pytest.mark.parametrize("layer", sorted(set().union(*LAYERS[1:])))
def test_a_layer_imports_only_those_before_it(layer):
    position = next(index for index, names in enumerate(LAYERS) if layer in names)
    allowed = {layer, "__version__"}.union(*LAYERS[:position])
    for path in (PACKAGE / layer).rglob("*.py"):
        for top, *rest in imports_of(path):
            assert top not in FORBIDDEN.get(layer, ()), f"{path} imports {top}"
            assert top != PACKAGE.name or rest[0] in allowed, f"{path} imports {rest[0]}"


def test_the_package_leaves_mocks_to_the_tests():
    assert not [path for path in PACKAGE.rglob("*.py") if any(top == "unittest" for top, *_ in imports_of(path))]
