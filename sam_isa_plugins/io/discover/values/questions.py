"""What the masks can't say, each as one line with the options that answer it."""

from collections.abc import Sequence
from pathlib import Path

from ....errors import InputError
from ...labels.codes import describe, listing


class UnclearClassesError(InputError):
    """The masks alone don't say whether a shade is a class. Cut at 128, they would still serve."""


def ask_for_background(path: Path, light: int, dark: int) -> InputError:
    light_, dark_ = (describe(code) for code in (light, dark))
    return InputError(
        f"{path}: is dark on light, so either may be the object; say which with "
        f"--classes background={light_} foreground={dark_}, or --classes background={dark_} foreground={light_}"
    )


def ask_whether_ignored(path: Path, indices: Sequence[int], white: int) -> InputError:
    return InputError(
        f"{path}: has {listing(indices)} beside {white}, so {white} may be the object or unlabelled; say which with "
        f"--classes background={','.join(map(describe, [0, *indices]))} foreground={white}, or --ignore {white}"
    )


def ask_about_odd_masks(path: Path, odd: Sequence[int]) -> UnclearClassesError:
    return UnclearClassesError(
        f"{path}: has {listing(odd)}, while nearly all masks are black and white; --classes foreground cuts it at 128, "
        f"or name a class for each of {listing(sorted({0, 255, *odd}))}"
    )


def ask_whether_one_class(path: Path, codes: Sequence[int]) -> InputError:
    return InputError(
        f"{path}: the masks hold {listing(codes)}, but none shows more than one of these on black; --classes object "
        "makes them one class, or name every class with --classes, background first"
    )


def ask_whether_numbered(path: Path, count: int) -> InputError:
    return InputError(
        f"{path}: its values may be the numbers of objects or {count} classes; --objects learns them as "
        "separate objects, --classes object as one class, or name every class with --classes, background first"
    )


def ask_whether_edge(path: Path, code: int, candidates: Sequence[int]) -> UnclearClassesError:
    return UnclearClassesError(
        f"{path}: can't tell whether the value {describe(code)} is a class or a soft edge; "
        f"name the classes among {listing(candidates)} with --classes NAME[=VALUE]..., background first"
    )


def ask_about_blurred(path: Path, flats: Sequence[int]) -> UnclearClassesError:
    return UnclearClassesError(
        f"{path}: can't tell classes from noise, as JPEG or interpolation has blurred values that lie close "
        f"together ({listing(flats)}); give each class as --classes NAME=VALUE, background first"
    )
