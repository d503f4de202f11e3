"""The vectors x ⊗ z of a grid of pairs, kept as their two factors.

Pair (i, j) is cell i·n2 + j. A parameter is a d1 × d2 table, flattened by rows where a vector is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goblin.problem.arrays import Floats, Ints
from goblin.problem.features import whiten

Side = Floats | int  # features, a row for each item; or the number of items, which are then one-hot


@dataclass(frozen=True, eq=False)
class Arms:
    """All pairs of a left and a right item. `Arms(matrix)` is a plain set of arms, one a row."""

    left: Side
    right: Side = 1

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of items on each side."""
        return _extent(self.left, 0), _extent(self.right, 0)

    @cached_property
    def dims(self) -> tuple[int, int]:
        """The number of features on each side."""
        return _extent(self.left, 1), _extent(self.right, 1)

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def dimension(self) -> int:
        return self.dims[0] * self.dims[1]

    @property
    def is_dense(self) -> bool:
        """False when a side has names only, which makes the information matrix block-diagonal."""
        return not any(isinstance(side, int) and side > 1 for side in (self.left, self.right))

    @property
    def is_diagonal(self) -> bool:
        """True when neither side has features, so that a pair tells nothing about another."""
        return isinstance(self.left, int) and isinstance(self.right, int)

    def whitened(self) -> "Arms":
        """The same model in well-conditioned coordinates. Independent items need no features at all."""
        return Arms(_whitened(self.left), _whitened(self.right))

    def projected(self, left: Floats, right: Floats) -> "Arms":
        """The arms whose features are these arms' coordinates along the given columns."""
        return Arms(_times(self.left, left), _times(self.right, right))

    def means(self, theta: Floats) -> Floats:
        """Every cell's xᵀΘz."""
        return _times(self.right, _times(self.left, theta).T).T.ravel()

    def times(self, matrix: Floats) -> Floats:
        """Every cell's vector times a matrix that has a row for each dimension."""
        half = _times(self.left, matrix.reshape(self.dims[0], -1)).reshape(self.shape[0], self.dims[1], -1)
        return _times(self.right, half).reshape(self.size, -1)

    def moments(self, totals: Floats) -> Floats:
        """The sum over cells of total·x zᵀ."""
        table = totals.reshape(self.shape)
        if not isinstance(self.left, int):
            table = self.left.T @ table
        return table if isinstance(self.right, int) else table @ self.right

    def vectors(self, cells: Ints) -> Floats:
        """The given cells' vectors, written out."""
        rows, columns = np.divmod(cells, self.shape[1])
        x, z = _rows(self.left, rows), _rows(self.right, columns)
        return (x[:, :, None] * z[:, None, :]).reshape(len(cells), self.dimension)

    def information(self, weights: Floats) -> Floats:
        """The sum over cells of weight·(x ⊗ z)(x ⊗ z)ᵀ, as a full matrix."""
        (d1, d2), x = self.dims, self._left_matrix
        inner = weights.reshape(self.shape) @ self._right_squares
        table = x.T @ (x[:, :, None] * inner[:, None, :]).reshape(len(x), -1)
        return table.reshape(d1, d1, d2, d2).transpose(0, 2, 1, 3).reshape(d1 * d2, d1 * d2)

    def quadratic(self, matrix: Floats) -> Floats:
        """Every cell's (x ⊗ z)ᵀ M (x ⊗ z)."""
        (d1, d2), x = self.dims, self._left_matrix
        half = x @ matrix.reshape(d1, d2, d1, d2).transpose(0, 2, 1, 3).reshape(d1, -1)
        inner = np.einsum("ia,iak->ik", x, half.reshape(len(x), d1, -1))
        return np.asarray(inner @ self._right_squares.T).ravel()

    @cached_property
    def _left_matrix(self) -> Floats:
        return _rows(self.left, np.arange(self.shape[0]))

    @cached_property
    def _right_squares(self) -> Floats:
        z = _rows(self.right, np.arange(self.shape[1]))
        return (z[:, :, None] * z[:, None, :]).reshape(len(z), -1)


def _extent(side: Side, axis: int) -> int:
    return side if isinstance(side, int) else int(side.shape[axis])


def _times(side: Side, matrix: Floats) -> Floats:
    return matrix if isinstance(side, int) else side @ matrix


def _rows(side: Side, items: Ints) -> Floats:
    if isinstance(side, int):
        return np.asarray(items[:, None] == np.arange(side), dtype=float)
    return side[items]


def _whitened(side: Side) -> Side:
    if isinstance(side, int):
        return side
    basis = whiten(side)
    return len(basis) if basis.shape[1] == len(basis) and basis.any() else basis
