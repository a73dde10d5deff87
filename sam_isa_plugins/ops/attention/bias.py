"""Position biases that are added to attention scores."""

from typing import NamedTuple

from torch import Tensor


class GridBias(NamedTuple):
    """SAM's decomposed bias for keys on a grid: key (i, j) gets `rows[..., i] + columns[..., j]`."""

    rows: Tensor  # (batch, heads, queries, grid height)
    columns: Tensor  # (batch, heads, queries, grid width)

    def dense(self) -> Tensor:
        return (self.rows.unsqueeze(-1) + self.columns.unsqueeze(-2)).flatten(-2)


Bias = Tensor | GridBias | None
