"""What steers a proof. A bad hunch costs wells, and never makes the answer less sure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from goblin.inference.least_squares import fit, levelled
from goblin.problem.arms import Arms
from goblin.problem.arrays import Floats
from goblin.problem.covariance import Ridge
from goblin.strategies.phased.board import Board

REWEIGHTINGS = 3


@dataclass(frozen=True, eq=False)
class Hunch:
    """Every pair's likely mean, and for any leader, the SD of its lead over each pair."""

    means: Floats
    doubt: Callable[[int], Floats]


@dataclass(frozen=True)
class Guide:
    """A source of hunches, and how boldly they are followed."""

    hunch: Callable[[Board, int, float], Hunch]  # of the board, a task and the noise SD
    reserve: float  # the share of the starting wealth that is held back
    hedge: float  # the share of the margin that stakes leave out, in case the leader changes


def shrunken(board: Board, task: int, noise: float) -> Hunch:
    """Ridge regression, with the prior's variance matched to the spread of the measured pairs.

    With features on both sides the prior is then stretched along the fit's own rows and columns, which
    favours low rank.
    """
    arms, everything = board.problem.arms, board.everything
    counts, means = levelled(everything.counts[task]), everything.means[task]
    seen = np.flatnonzero(counts)
    centred = arms.is_diagonal or board.problem.question.model == "flexible"  # a constant is in the span
    means = means - centred * means[seen].mean()
    chance = noise**2 * np.mean(1 / counts[seen])
    signal = max(np.mean(means[seen] ** 2) - chance, chance / np.sqrt(len(seen)), 1e-300)
    lengths = np.prod([1.0 if isinstance(s, int) else (s**2).sum() / len(s) for s in (arms.left, arms.right)])
    level = max(float(noise**2 * lengths / signal), 1e-8)
    ridge = Ridge(level, np.zeros((arms.dimension, 0)), np.zeros(0))
    found = fit(arms, counts, means, ridge)
    for _ in range(REWEIGHTINGS if arms.is_dense and min(arms.dims) > 1 else 0):
        errors = found.covariance.partial_traces()
        moments = [t @ t.T + noise**2 * e for t, e in zip((found.theta, found.theta.T), errors, strict=True)]
        arms = arms.projected(*(_root(m * len(m) / m.trace()) for m in moments))
        size = moments[0].trace() / arms.dimension * level / noise**2
        arms = Arms(arms.left * size**0.5, arms.right)
        found = fit(arms, counts, means, ridge)
    cells = np.arange(arms.size)
    return Hunch(
        found.means,
        lambda leader: noise * np.sqrt(found.covariance.differences(np.array([leader]), cells)[0]),
    )


def _root(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray(vectors * np.sqrt(np.maximum(values, 1e-12)))
