"""Checks on what the public design routines are given."""

import numpy as np
from numpy.typing import ArrayLike

from goblin.problem.arms import Arms, Side
from goblin.problem.arrays import Bools, Floats
from goblin.problem.covariance import Ridge
from goblin.problem.errors import GoblinError, LimitError

LARGEST_TABLE = 50_000_000  # entries of a matrix that is written out


def as_numbers(values: ArrayLike, what: str) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise GoblinError(f"{what} must be an array of numbers") from error


def as_rows(values: ArrayLike, what: str) -> Floats:
    rows = as_numbers(values, f"the {what}s")
    if rows.ndim != 2 or not rows.size:
        raise GoblinError(f"the {what}s must be a 2-D array with a row for each, not of shape {rows.shape}")
    if (bad := np.flatnonzero(~np.isfinite(rows).all(axis=1))).size:
        raise GoblinError(f"the {what} in row {bad[0]} has a NaN or infinite feature")
    return rows


def as_arms(arms: ArrayLike | Arms) -> Arms:
    if not isinstance(arms, Arms):
        return Arms(as_rows(arms, "arm"))
    return Arms(_as_side(arms.left, "left item"), _as_side(arms.right, "right item"))


def as_mask(mask: ArrayLike | None, arms: Arms, what: str) -> Bools:
    if mask is None:
        return np.ones(arms.size, dtype=bool)
    flags = np.asarray(mask)
    if flags.dtype != bool or flags.shape not in ((arms.size,), arms.shape):
        raise GoblinError(f"{what} must be a boolean mask with an entry for each of the {arms.size} arms")
    if not flags.any():
        raise GoblinError(f"{what} selects no arm")
    return flags.ravel()


def as_penalty(ridge: ArrayLike | Ridge, dimension: int) -> Floats:
    """The ridge as a positive semidefinite matrix."""
    check_size(dimension, dimension)
    matrix = ridge.matrix if isinstance(ridge, Ridge) else as_numbers(ridge, "the ridge")
    if matrix.shape in ((), (dimension,)):
        matrix = np.diag(np.broadcast_to(matrix, dimension))
    if matrix.shape != (dimension, dimension) or not np.isfinite(matrix).all():
        raise GoblinError(f"the ridge must be a finite number, diagonal or matrix in {dimension} dimensions")
    slack = 1e-10 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack:
        raise GoblinError("the ridge must be symmetric and positive semidefinite")
    return matrix


def check_gap(gap: float) -> None:
    if not 0 < gap < np.inf:
        raise GoblinError(f"the gap must be a positive number, such as 0.001, not {gap}")


def check_size(rows: int, columns: int) -> None:
    if rows * columns > LARGEST_TABLE:
        raise LimitError(
            f"this design needs a table of {rows:,} × {columns:,} numbers, over the limit of "
            f"{LARGEST_TABLE:,}; use fewer items or features"
        )


def _as_side(side: Side, what: str) -> Side:
    if not isinstance(side, int | np.integer):
        return as_rows(side, what)
    if side < 1:
        raise GoblinError(f"there must be at least one {what}")
    return int(side)
