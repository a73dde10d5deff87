"""The docs' commands. Those for SAM-Adapter run, shrunk; all others get as far as their parsed options and config."""

import argparse
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from sam_isa_plugins.engine import load_config
from sam_isa_plugins.models.sam_adapter_vit import ARCHITECTURES
from sam_isa_plugins.models.vit import Architecture
from support.sam import TINY_ARCH, write_shapes
from support.seg import ROOT, sam_isa

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "configs/**/*.md", "projects/**/*.md")
    for path in ROOT.glob(pattern)
)


def blocks_of(page, languages):
    blocks = re.findall(r"^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [block for language, block in blocks if language in languages]


def commands_of(page):
    """As arguments of `sam-isa`, which the scripts in tools/ pass theirs on to."""
    variables = {}
    for block in blocks_of(page, ("", "bash")):
        for line in block.replace("\\\n", " ").splitlines():
            line = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), line)
            if assigned := re.fullmatch(r"\s*(\w+)=(\S+)\s*(#.*)?", line):
                variables[assigned[1]] = assigned[2]
            found = re.match(
                r"\s*(?:\w+=\S+ )*(?:python |bash )?(?:sam-isa |tools/(dist_)?)(\w+)(?:\.py|\.sh)? (.*)", line
            )
            if found and "[--" not in line:  # A synopsis is no command.
                words = shlex.split(found[3], comments=True)
                if found[1]:
                    words.remove(next(word for word in words if word.isdigit()))
                yield [found[2], *words]


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_links_lead_somewhere(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for name, *arguments in commands_of(page):
        parser = argparse.ArgumentParser()
        import_module(f"sam_isa_plugins.cli.{name}").add_arguments(parser)
        args = parser.parse_intermixed_args(arguments)
        if str(getattr(args, "config", "CONFIG")) != "CONFIG":
            assert "model" in load_config(args.config, getattr(args, "cfg_options", None))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", Path(page).read_text()):
        linked = Path(page).parent / target if target else Path(page)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("page", "result"),
    [
        ("README.md", "found/overlays/000.jpg"),
        ("docs/own-data.md", "found/overlays/000.jpg"),
        ("docs/sam-adapter.md", "scores.json"),
    ],
)
def test_the_sam_adapter_pages_run(page, result, tiny_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(ARCHITECTURES, "base", Architecture(**TINY_ARCH))
    Path("configs").symlink_to(ROOT / "configs")
    for name in ("mine", "new", "Kvasir-SEG"):
        write_shapes(Path("data", name), 4)
    small_config = ["--cfg-options", f"sam_base={tiny_base}", "input_size=64", "train_cfg.max_epochs=1"]
    shrinking = {
        "finetune": ["--base", tiny_base, "--size", 64, "--epochs", 1],
        "train": small_config,
        "test": small_config,
    }
    for command in commands_of(page):
        if command[0] in ("finetune", "predict", "score") or "sam-adapter" in command[1]:
            words = [word.replace("epoch_120", "epoch_1") for word in command]
            assert sam_isa(*words, *shrinking.get(command[0], [])) == 0, command
    for code in blocks_of(page, ("python",)):
        exec(code, {"__name__": __name__})
    assert Path(result).is_file()
