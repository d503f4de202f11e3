"""Rotating the parameter onto estimated subspaces and penalising it there (eqs. 3, 4 and 6).

Rotating the arms and using a diagonal penalty is the same as keeping the arms and rotating the
penalty. The second keeps a names-only side sparse, so that is what is done.
"""

import numpy as np

from goblin.problem.arrays import Floats
from goblin.problem.covariance import Ridge

MAX_ENTRIES = 2_000_000  # weakly penalised directions × parameters; beyond it designs become too slow


def split_table(dims: tuple[int, int], rank: int, inside: float, outside: float) -> Floats:
    """`inside` on the (d1 + d2 − r)·r entries of the first r rows and columns; `outside` on the rest."""
    table = np.full(dims, float(inside))
    table[rank:, rank:] = outside
    return table


def rotated_ridge(left: Floats, right: Floats, penalties: Floats) -> Ridge:
    """The penalty Σ penalties[a, b]·(leftᵀ Θ right)[a, b]², for orthogonal `left` and `right`."""
    level = float(penalties.max())
    rows, columns = np.nonzero(penalties < level)
    directions = (left[:, None, rows] * right[None, :, columns]).reshape(penalties.size, len(rows))
    return Ridge(level, directions, penalties[rows, columns])
