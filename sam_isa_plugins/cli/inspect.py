"""Show what finetune would make of a data set, and write manifest.json and a contact sheet."""

import argparse
from itertools import count
from pathlib import Path

from ..errors import InputError
from ..io import inspect_data
from ..report.data import describe_data
from ..report.sheet import write_sheet
from .data_options import add_data_arguments, data_options, new_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--out", type=Path, help="for manifest.json and sheet.jpg (default: a folder in work_dirs/)")


def run(args: argparse.Namespace) -> int:
    out = args.out or new_folder("inspect")
    manifest, sheet, left_out = out / "manifest.json", out / "sheet.jpg", out / "left-out.txt"
    if (out / "settings.json").exists():
        raise InputError(f"{out} holds a run of finetune, whose manifest must stay as it is: choose another --out")
    found = inspect_data(data_options(args))
    print(describe_data(found))
    out.mkdir(parents=True, exist_ok=True)
    if manifest.exists() and manifest.read_bytes() != found.manifest.to_bytes():  # It may have been edited.
        names = (f"manifest.previous{f'-{number}' if number > 1 else ''}.json" for number in count(1))
        free = next(out / name for name in names if not (out / name).exists())
        print(f"The earlier manifest is now {manifest.replace(free)}")
    found.manifest.save(manifest)
    write_sheet(sheet, found)
    if listing := found.ledger.listing():
        left_out.write_text(listing, "utf-8", "backslashreplace")
        print(f"All that is left out: {left_out}")
    else:
        left_out.unlink(missing_ok=True)
    print(f"Contact sheet: {sheet}\nManifest: {manifest}")
    return 0
