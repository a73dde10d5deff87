"""The version of the stored formats."""

from ..errors import InputError

FORMAT_VERSION = 3


def require_known_format(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} is of format {version}, and this release reads up to {FORMAT_VERSION}: upgrade sam-isa-plugins"
        )
