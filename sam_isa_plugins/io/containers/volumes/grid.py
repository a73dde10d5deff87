"""Where a volume's voxels lie, and the one orientation in which models see them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np

# Slices this many times as far apart as their pixels were acquired as slices, and are kept as they are.
_THICK_SLICES = 1.5


@dataclass(frozen=True, eq=False)
class Grid:
    """The geometry of an array whose axes are slices, rows and columns.

    Attributes:
        steps: 3×3. Row i is the way from one voxel to the next along axis i, in millimetres to the patient's left,
            back and head (DICOM's and ITK's coordinates).
        origin: the centre of the first voxel.
    """

    shape: tuple[int, ...]
    steps: np.ndarray
    origin: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=1)

    @cached_property
    def _turn(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The stored axes in their standard order, and those of the new axes that are then reversed.

        Slices are axial and look as they do in a viewer. Thick coronal or sagittal slices stay so, with the head up.
        """
        directions = self.steps / self.spacing[:, None]
        left, back, head = max(permutations(range(3)), key=lambda axes: np.abs(directions[axes, range(3)]).sum())
        across = {head: [(head, 2, 1), (back, 1, 1), (left, 0, 1)]}
        across[back] = [(back, 1, 1), (head, 2, -1), (left, 0, 1)]
        across[left] = [(left, 0, 1), (head, 2, -1), (back, 1, 1)]
        thickest = int(np.argmax(self.spacing))
        is_thick = self.spacing[thickest] > _THICK_SLICES * np.median(self.spacing)
        wanted = across[self.shape.index(1) if 1 in self.shape else thickest if is_thick else head]
        reversed_axes = [new for new, (axis, way, sign) in enumerate(wanted) if directions[axis, way] * sign < 0]
        return tuple(axis for axis, _, _ in wanted), tuple(reversed_axes)

    @property
    def order(self) -> tuple[int, ...]:
        return self._turn[0]

    def to_standard(self, stored: np.ndarray) -> np.ndarray:
        """A view of a (slices, rows, columns, channels) array in the standard orientation."""
        order, reversed_axes = self._turn
        return np.flip(stored.transpose(*order, 3), reversed_axes)

    def to_stored(self, standard: np.ndarray) -> np.ndarray:
        order, reversed_axes = self._turn
        return np.flip(standard, reversed_axes).transpose(*np.argsort(order), 3)

    def indices_in(self, other: "Grid") -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the offset that turn an index of this grid into the index of the same place in `other`."""
        to_index = np.linalg.inv(other.steps.T)
        return to_index @ self.steps.T, to_index @ (self.origin - other.origin)

    def covers_the_same_space(self, other: "Grid") -> bool:
        """Whether both have the same outer corners, to half a voxel, whatever the order of their axes."""
        matrix, offset = self.indices_in(other)
        ours, theirs = (np.array(list(product(*((-0.5, side - 0.5) for side in grid.shape)))) for grid in (self, other))
        distances = np.abs((ours @ matrix.T + offset)[:, None] - theirs).max(axis=2)
        return bool(distances.min(axis=1).max() < 0.5)
