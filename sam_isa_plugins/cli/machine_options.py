"""The arguments of every command that runs a model."""

import argparse

from ..precisions import PRECISIONS


def add_machine_arguments(parser: argparse.ArgumentParser, precision: str | None = "auto") -> None:
    """`precision` is the default of --precision. With None, the config decides."""
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or mps (default: a GPU where there is one)")
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default=precision,
        help=f"auto is the fastest that the device has (default: {precision or 'that of the config'})",
    )
