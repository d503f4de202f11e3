"""Small steps that several baselines share."""

import numpy as np

from goblin.design.allocation import spanning
from goblin.inference.least_squares import Fit
from goblin.problem.arrays import Floats, Ints
from goblin.problem.covariance import lead_variances
from goblin.problem.problem import Problem
from goblin.strategies.phased.board import Board


def stream(board: Board, task: int, purpose: int = 0) -> np.random.Generator:
    """Random numbers for one task in this phase, which a resumed run draws again."""
    return np.random.default_rng(np.random.SeedSequence(board.seed, spawn_key=(board.phase, task, purpose)))


def draw(weights: Floats, wells: float, rng: np.random.Generator) -> Floats:
    """The counts of so many independent draws from a design, or their means if no integer holds them."""
    support, counts = np.flatnonzero(weights), np.zeros(len(weights))
    shares = weights[support] / weights.sum()
    counts[support] = rng.multinomial(int(wells), shares) if wells < 2**62 else np.ceil(wells * shares)
    return counts


def basis_wells(problem: Problem, task: int) -> Floats:
    """One well on each of a smallest set of cells that reveals every candidate."""
    if problem.arms.is_diagonal:
        return np.asarray(problem.candidates[task], dtype=float)
    return spanning(problem.arms, problem.measurable[task])


def leads(found: Fit, leader: int, cells: Ints) -> tuple[Floats, Floats]:
    """The leader's estimated lead over each cell, and its standard error for noise of SD 1.

    The error is 0 for a twin of the leader, and infinite where the wells do not reach.
    """
    errors = np.sqrt(lead_variances(found.covariance, leader, cells))
    return found.means[leader] - found.means[cells], errors


def widths(errors: Floats, radius: float) -> Floats:
    """So many standard errors. What was not measured stays unknown even without noise."""
    return np.multiply(errors, radius, out=errors.copy(), where=np.isfinite(errors))


def above_zero(gaps: Floats) -> Floats:
    """Gaps to design for, with a tie taken for a very small gap."""
    return np.maximum(gaps, 1e-6 * float(gaps.max()) or 1.0)
