"""Phase 0: the fewest wells that reach every direction, and what they say of the values' scale."""

import math

import numpy as np
from scipy.special import chdtri

from goblin.design.allocation import spanning
from goblin.problem.arrays import Floats
from goblin.strategies.phased.board import Board

SPARE_CELLS = 20  # beyond a spanning set, since a saturated fit cannot show a misfit
FREEDOM = 20  # at least, for estimating the noise


def pilot_wells(board: Board, rng: np.random.Generator) -> Floats:
    problem, counts = board.problem, np.zeros(board.active.shape)
    for task in board.open_tasks:
        measurable = problem.measurable[task]
        if problem.arms.is_diagonal:
            counts[task] = problem.candidates[task]
            continue
        counts[task] = spanning(problem.arms, measurable)
        counts[task, rng.permutation(np.flatnonzero(measurable & (counts[task] == 0)))[:SPARE_CELLS]] = 1
    if problem.question.noise is None:
        counts *= 1 + math.ceil(FREEDOM / counts.sum())
    return counts


def pilot_scale(board: Board, achieved: float) -> float:
    """The spread of the pilot's means beyond their noise, as a power of two times the noise SD.

    When the pilot shows no more than noise, that is the SD itself: 1 in the papers' experiments. The
    scale is then halved until phase 1 improves on the width that the pilot `achieved`.
    """
    sd, spread = board.noise.sd, 0.0
    for counts, means in zip(board.fresh.counts, board.fresh.means, strict=True):
        seen = means[counts > 0]
        if len(seen) > 1 and np.ptp(seen) > 0:
            freedom = len(seen) - 1
            chance = sd**2 / counts.max() * chdtri(freedom, 1e-3) / freedom
            spread = max(spread, np.ptp(seen) * math.sqrt(max(1 - chance / seen.var(ddof=1), 0)))
    if not sd > 0:
        return spread or 1.0
    scale = sd * 2.0 ** round(math.log2(max(spread / sd, 1)))
    while scale / 2 > 0.75 * achieved > 0:
        scale /= 2
    return scale
