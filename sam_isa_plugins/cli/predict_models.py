"""Opens the model that `predict` is given. PyTorch and the toolboxes are imported only for a model that needs them."""

import argparse
import warnings
from pathlib import Path

from .. import compat
from ..checkpoints.hub import ADAPTER_FILE, HubFile
from ..compat.requirements import require
from ..errors import InputError
from ..inference import OnnxClassifier, OnnxDetector, OnnxPredictor
from ..inference.onnx.framing import CLASSIFIER, DETECTOR, kind_of
from ..inference.onnx.metadata import SUFFIX
from ..inference.onnx.session import open_session
from ..inference.predictor import UNMIRRORED, Classifier, ImagePredictor
from .model_options import import_modules
from .predict_processes import Process


def open_predictor(args: argparse.Namespace, process: Process) -> ImagePredictor | Classifier:
    is_exported = args.model.lower().endswith(SUFFIX)
    options = {"device": _device_of(process, args.device, is_exported), "threshold": args.threshold, "tta": args.tta}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", UNMIRRORED)
        predictor = _open_exported(args, options) if is_exported else _open_trained(args, options)
    if isinstance(predictor, Classifier):
        if args.write or args.threshold or args.min_area:
            raise InputError(f"{args.model} is a classifier: leave out --write, --threshold and --min-area")
        if args.tta and not getattr(predictor, "tta", True) and process.rank == 0:
            print(f"--{UNMIRRORED}")
        return predictor
    if args.tta and not predictor.description.may_be_mirrored and process.rank == 0:
        print(f"--{UNMIRRORED}")
    predictor.min_area = args.min_area
    return predictor


def model_file(model: str) -> Path:
    """The local file that a model's name stands for, once that model has been opened."""
    if model.lower().endswith(SUFFIX):
        return HubFile.named(model).fetch() if model.startswith("hf://") else Path(model).expanduser()
    from ..checkpoints.sources import locate_weights

    return locate_weights(model, ADAPTER_FILE)


def _open_exported(args: argparse.Namespace, options: dict) -> ImagePredictor | Classifier:
    if args.base or args.precision not in ("auto", "float32"):
        raise InputError(f"{args.model} holds its encoder and runs in float32: leave out --base and --precision")
    session = open_session(args.model, options["device"])
    if kind_of(session) == CLASSIFIER:
        return OnnxClassifier(args.model, tta=args.tta, session=session)
    return (OnnxDetector if kind_of(session) == DETECTOR else OnnxPredictor)(args.model, **options, session=session)


def _open_trained(args: argparse.Namespace, options: dict) -> ImagePredictor | Classifier:
    from ..engine.config.stored_model import toolbox_of
    from ..engine.machine.choice import Machine

    Machine.choose(options["device"], args.precision)  # An unusable card is named before a model is downloaded.
    toolbox = toolbox_of(args.model)
    if toolbox != "mmseg" and args.base:
        raise InputError(f"{args.model} holds its own backbone: leave out --base")
    compat.apply(toolbox)
    import_modules(args)
    if toolbox == "mmpretrain":
        from .. import cls

        return cls.Classifier(args.model, device=options["device"], precision=args.precision, tta=args.tta)
    if toolbox == "mmdet":
        from ..det import Detector

        return Detector(args.model, precision=args.precision, **options)
    import torch

    from ..seg import Predictor

    predictor = Predictor(args.model, base=args.base, precision=args.precision, **options)
    if predictor.is_thread_safe:  # Two images go through the network at once, so each gets half of the threads.
        torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    return predictor


def _device_of(process: Process, device: str, is_exported: bool) -> str:
    """Each of several processes takes its own card. Without any, they share the CPU."""
    if process.count > 1 and (device == "cuda" or (device == "auto" and _has_cuda(is_exported))):
        return f"cuda:{process.local_rank}"
    return device


def _has_cuda(is_exported: bool) -> bool:
    require("onnxruntime" if is_exported else "mmengine")
    if is_exported:
        import onnxruntime

        return "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    import torch

    return torch.cuda.is_available()
