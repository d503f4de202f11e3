"""How hard an instance is: ρ*, and the least number of samples that any strategy needs."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from goblin.design.contrasts import Comparison, Pairs
from goblin.design.inputs import as_arms, as_numbers, as_rows, check_gap
from goblin.design.posing import pose
from goblin.design.result import Design, relative_gap
from goblin.design.saddle import descend
from goblin.design.xy import WARM_STEPS, solve
from goblin.problem.arms import Arms
from goblin.problem.arrays import Floats
from goblin.problem.errors import GoblinError

TIE = 1e-12  # a difference below this share of the largest mean is rounding error


def hardness(
    arms: ArrayLike | Arms,
    theta: ArrayLike,
    targets: ArrayLike | None = None,
    tolerance: float = 0.0,
    *,
    gap: float = 1e-3,
    measurable: ArrayLike | None = None,
) -> Design:
    """The oracle's design. Its value is ρ* = min max ‖z* - z‖²_{A⁻¹} / Δ(z)² (Fiez et al., 2019).

    With a tolerance, every target within it of the best is a right answer and may stand as z*; each Δ
    grows by the tolerance, and the least value over the right answers is taken. Two different targets
    that tie for best at tolerance 0 give an infinite value.
    """
    check_gap(gap)
    if not 0 <= tolerance < math.inf:
        raise GoblinError(f"the tolerance must be zero or a positive number, not {tolerance}")
    arms = as_arms(arms)
    problem, parameter = pose(arms, targets, measurable, None), as_numbers(theta, "theta")
    if parameter.shape not in (arms.dims, (arms.dimension,)) or not np.isfinite(parameter).all():
        raise GoblinError(f"theta must have a finite number for each of the {arms.dimension} features")
    if problem.vectors is None or targets is None:
        means = arms.means(parameter.reshape(arms.dims))[problem.cells]
    else:
        means = as_rows(targets, "target") @ parameter.ravel()
    even = problem.measurable / problem.measurable.sum()
    best, lower = Design(even, math.inf, 0.0), math.inf
    for answer in np.argsort(-means, kind="stable")[: (means >= means.max() - tolerance).sum()]:
        contest = _contest(problem, even, means, int(answer), tolerance)
        if contest is None:
            continue
        if not contest.listed:
            return Design(even, 0.0, 0.0)
        if best.value < math.inf and any(
            descend(contest, gap, steps).lower >= best.value for steps in (2, WARM_STEPS)
        ):
            continue
        design = solve(contest, gap)
        lower = min(lower, design.value / (1 + design.gap))
        best = min(best, design, key=lambda found: found.value)
    return replace(best, gap=relative_gap(best.value, lower))


def lower_bound(
    arms: ArrayLike | Arms,
    theta: ArrayLike,
    targets: ArrayLike | None = None,
    tolerance: float = 0.0,
    *,
    confidence: float = 0.95,
    noise: float = 1.0,
    gap: float = 1e-3,
    measurable: ArrayLike | None = None,
) -> float:
    """2σ²ρ*·log(1/(2.4δ)): the expected samples of any strategy that is right with this confidence.

    It is the bound of Fiez et al. (2019) for Gaussian noise of SD σ, with ρ* at the low end of its
    certificate. With several right answers it holds only as δ tends to 0.
    """
    if not 0 < confidence < 1:
        raise GoblinError(f"the confidence must lie between 0 and 1, not {confidence}")
    if not 0 <= noise < math.inf:
        raise GoblinError(f"the noise must be zero or a positive number, not {noise}")
    design = hardness(arms, theta, targets, tolerance, gap=gap, measurable=measurable)
    factor = 2 * noise**2 * math.log(1 / (2.4 * (1 - confidence)))
    return factor * design.value / (1 + design.gap) if factor > 0 else 0.0


def _contest(
    problem: Comparison, even: Floats, means: Floats, answer: int, tolerance: float
) -> Comparison | None:
    """The answer against each target that differs from it; None if some margin is nil."""
    pairs = Pairs.plain(np.full(len(means), answer), np.arange(len(means)))
    variances = problem.at(even).measure(pairs)[0]
    rivals = variances > 1e-20 * variances.max()
    margins = (means[answer] - means + tolerance)[rivals]
    if (margins <= TIE * np.abs(means).max()).any():
        return None
    return replace(problem, listed=replace(pairs[rivals], scale=1 / margins))
