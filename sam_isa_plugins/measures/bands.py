"""A large image is worked on in bands of rows, so that no step holds another copy of it."""

from collections.abc import Sequence

PIXELS_IN_A_BAND = 2**22


def bands_of(shape: Sequence[int]) -> list[slice]:
    rows = max(PIXELS_IN_A_BAND // shape[1], 1)
    return [slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows)]
