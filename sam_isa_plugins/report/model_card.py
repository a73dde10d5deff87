"""A run's README, in the form that the Hugging Face hub shows as a model card."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from ..io.atomic import open_atomically
from .summary import Summary, spell_score

_USE = """\
Install sam-isa-plugins, and give this repository's name, or the folder that holds it:

```bash
sam-isa predict hf://OWNER/NAME photos --out found
```

`adapter.safetensors` holds what was trained. Frozen weights are not in it, and the encoder keeps its own licence."""


def write_model_card(
    path: Path,
    *,
    title: str,
    repository: str | None,
    facts: Mapping[str, str],
    summaries: Mapping[str, Summary],
) -> None:
    """`repository` is the encoder's on the hub, if it is from there. `summaries` has one for each scored set."""
    header = {"pipeline_tag": "image-segmentation", "library_name": "sam-isa-plugins", "tags": ["mmsegmentation"]}
    base = {"base_model": repository, "base_model_relation": "adapter"} if repository else {}
    names = next(iter(summaries.values())).names
    scores = {name: summary.scores for name, summary in summaries.items()}
    measures = dict.fromkeys(measure for row in scores.values() for measure in row if not measure.startswith("Dice."))
    rows = [[measure, *(spell_score(measure, row.get(measure)) for row in scores.values())] for measure in measures]
    parts = [
        f"---\n{yaml.safe_dump(header | base)}---",
        f"# {_as_text(title)}",
        f"A segmentation model for the classes {_as_text(', '.join(names))}.",
        _table([["training", ""], *map(list, facts.items())]),
        _table([["score", *scores], *rows]),
        *(_as_text(f"{summary.describe_interval()[:-1]} ({name}).") for name, summary in summaries.items()),
        _USE if repository else f"{_USE} Name its weights with `--base`.",
    ]
    with open_atomically(path, "wb") as file:
        file.write(("\n\n".join(parts) + "\n").encode(errors="replace"))


def _table(rows: Sequence[Sequence[str]]) -> str:
    head, *lines = (f"| {' | '.join(map(_as_text, row))} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *lines])


def _as_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#$~!:]", r"\\\g<0>", " ".join(text.split()))
