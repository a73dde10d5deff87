"""SAM-Adapter and Inhibited Self-Attention for OpenMMLab."""

import argparse
import io
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .. import __version__, compat
from ..allocator import keep_freed_memory
from ..compat.requirements import require
from ..errors import DivergedError, ExportError, InputError, MissingDependencyError, TrainingError
from .startup import collect_garbage_less, hide_unused_packages, run_without_teardown

# Only the chosen command's module is imported: a toolbox takes seconds to load, and may be absent.
COMMANDS = {
    "inspect": "show what finetune would make of a data set",
    "finetune": "fine-tune a pretrained encoder on a data set",
    "predict": "write masks, probability maps and overlays for images",
    "export": "write a model as one ONNX file",
    "score": "score any model's maps against masks",
    "train": "train an mm config",
    "test": "test an mm config",
    "attention": "draw a model's attention over images",
    "robustness": "run the robustness benchmarks",
    "study": "run variants by seeds, and tabulate their differences",
    "tool": "run a script of mmseg, mmdet or mmpretrain, with our types and patches",
    "doctor": "show the stack and the device, and check the fast paths on it",
}
_WITH_LESS_MEMORY = {
    "finetune": "Go on with --resume, its --work-dir and a smaller --batch-size, or start anew at a smaller --size",
    "train": "Go on with --resume and --amp, or with --cfg-options train_dataloader.batch_size=N for a smaller N",
    **dict.fromkeys(("test", "robustness"), "Add --cfg-options test_dataloader.batch_size=N for a smaller N"),
}


def main(argv: Sequence[str] | None = None) -> int:
    return _run(list(sys.argv[1:] if argv is None else argv), is_whole_process=False)


def main_of_own_process() -> int:
    """For `sam-isa` itself, whose process does nothing else and so can start and end sooner."""
    collect_garbage_less()
    # Python finds these in mmdet and mmpretrain when it first compiles them, and a user can do nothing about them.
    warnings.filterwarnings("ignore", ".*invalid escape sequence", SyntaxWarning)
    return run_without_teardown(lambda: _run(sys.argv[1:], is_whole_process=True))


def _run(arguments: list[str], is_whole_process: bool) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class or a file may have a name that the terminal can't spell.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="sam-isa", description=__doc__)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=summary) for name, summary in COMMANDS.items()}
    name = parser.parse_args(arguments[:1]).command
    keep_freed_memory()
    try:
        if name in ("inspect", "score", "predict", "export"):
            require("cv2")
        else:
            compat.apply()
        command = import_module(f"{__package__}.{name}")
        parsers[name].description = command.__doc__
        command.add_arguments(parsers[name])
        # All that follows a script's name is the script's own, options too.
        parse = parsers[name].parse_args if name == "tool" else parsers[name].parse_intermixed_args
        args = parse(arguments[1:])
        if is_whole_process:
            hide_unused_packages(name, args)
        return command.run(args)
    except (InputError, MissingDependencyError) as error:
        return _fail(name, error, status=2)
    except (DivergedError, ExportError, OSError) as error:
        return _fail(name, error, status=1)
    except RuntimeError as error:
        # By its text: CUDA, cuBLAS and mps each raise another type, and `score` runs without torch.
        if not re.search("out of memory|ALLOC_FAILED|can't allocate memory", str(error)):
            if isinstance(error, TrainingError):
                return _fail(name, error, status=1)
            raise
        advice = _WITH_LESS_MEMORY.get(name, "Free some, or try another --device or --precision")
        return _fail(name, MemoryError(f"the device ran out of memory. {advice}"), status=1)
    except KeyboardInterrupt:
        return 130


def _fail(command: str, error: Exception, status: int) -> int:
    # An error from a data loader's worker arrives with that worker's traceback in front.
    message = str(error)
    if message.startswith("Caught "):
        message = message.strip().splitlines()[-1].partition(": ")[2]
    print(f"sam-isa {command}: {message}", file=sys.stderr)
    return status
