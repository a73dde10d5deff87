"""Errors that the user can mend. The command line prints them as one line, without a traceback."""


class InputError(ValueError):
    """A file, folder or setting is unusable; the message names it and the cause."""


class MissingDependencyError(ImportError):
    """A package or library is absent; the message gives the command that installs it."""


class DivergedError(FloatingPointError):
    """Training produced a loss or weights that are not finite."""


class TrainingError(RuntimeError):
    """One of several training processes failed."""


class ExportError(RuntimeError):
    """A model can't be written as ONNX, or the file doesn't compute what the model does."""
