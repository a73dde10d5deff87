"""Errors that the user can mend. The command line prints them as one line, without a traceback."""


class InputError(ValueError):
    """A file, folder or setting is unusable; the message names it and the cause."""
