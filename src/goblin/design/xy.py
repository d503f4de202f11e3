"""XY-optimal designs: the least worst variance of a difference of two targets."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from goblin.design.contrasts import Comparison
from goblin.design.inputs import as_arms, check_gap
from goblin.design.interior import Minimax
from goblin.design.posing import pose
from goblin.design.result import Design, relative_gap
from goblin.design.saddle import Bound, Solution, descend
from goblin.design.support import caratheodory, prune
from goblin.problem.arms import Arms
from goblin.problem.arrays import Floats, Ints
from goblin.problem.covariance import Ridge

WARM_STEPS = 60
LONG_STEPS = 1500
ROUNDS = 25
NEWTON_ARMS = 2500  # the largest support, and
NEWTON_DIMENSION = 600  # the most dimensions, that the interior-point method is given


def xy_optimal(
    arms: ArrayLike | Arms,
    targets: ArrayLike | None = None,
    gap: float = 1e-3,
    *,
    measurable: ArrayLike | None = None,
    ridge: ArrayLike | Ridge | None = None,
) -> Design:
    """The design that minimises the largest yᵀ(A + ridge)⁻¹y over differences y of two targets.

    This is the XY design of Soare, Lazaric and Munos (2014); with other targets than the arms, the
    transductive one of Fiez et al. (2019); and with a ridge, eq. 5 of the GOBLIN paper.

    `targets` is an array of vectors or a boolean mask over the arms, and defaults to all of them.
    `ridge` is per sample: a number, a diagonal, a positive semidefinite matrix or a `Ridge`.
    """
    check_gap(gap)
    return solve(pose(as_arms(arms), targets, measurable, ridge), gap)


def solve(problem: Comparison, gap: float) -> Design:
    """Multiplicative steps find the arms and pairs that matter, and Newton steps finish on those."""
    arms = problem.arms
    if problem.is_trivial:
        return Design(np.eye(1, arms.size, int(problem.measurable.argmax()))[0], 0.0, 0.0)
    if arms.is_diagonal and problem.is_homogeneous and problem.listed is None:
        weights = np.bincount(problem.cells, minlength=arms.size) / len(problem.cells)
        return Design(weights, 2.0 * len(problem.cells), 0.0)
    newton = arms.dimension <= NEWTON_DIMENSION
    patient = not newton or (gap >= 0.005 and _room(arms) > 1000)
    solution = descend(problem, 0.8 * gap, LONG_STEPS if patient else WARM_STEPS)
    if solution.gap > 0.8 * gap and newton:
        solution = _polish(problem, solution, gap / 2)
        if solution.gap > gap and not patient:
            other = descend(problem, gap / 2, LONG_STEPS)
            lower = max(solution.lower, other.lower)
            solution = replace(min(solution, other, key=lambda found: found.worst), lower=lower)
    weights = _sparsen(problem, solution, gap)
    worst = problem.at(weights).scan()[0]
    return Design(weights, worst, relative_gap(worst, solution.lower))


def _polish(problem: Comparison, start: Solution, gap: float) -> Solution:
    """Solve exactly on working sets of arms and pairs, and add whichever others violate optimality.

    A sliver of weight stays spread over all arms, so that the dual is defined outside the working set.
    """
    arms, best, pairs = problem.arms, start, start.pairs
    sliver = gap / 20
    background = sliver * problem.measurable / problem.measurable.sum()
    base = arms.information(background) + (0 if problem.ridge is None else problem.ridge.matrix)
    base += problem.at(start.weights).covariance.jitter * np.eye(len(base))
    room = _room(arms)
    working = _highest(start.weights, 0.02 * start.weights.mean(), room)
    variances = problem.at(start.weights).measure(pairs)[0]
    pairs = pairs[_highest(start.focus * (variances / start.worst) ** 20 * (variances > 0), 0.0, 3 * room)]
    for _ in range(ROUNDS):
        if len(working) > NEWTON_ARMS:
            break
        directions = (problem.written(pairs.first) - problem.written(pairs.second)) * pairs.scale[:, None]
        restricted = Minimax(arms.vectors(working) * np.sqrt(1 - sliver), directions, base)
        found, focus = restricted.solve(gap / 3)
        weights = background.copy()
        weights[working] += (1 - sliver) * found
        precision = problem.at(weights)
        variances, factors = precision.measure(pairs)
        rates = precision.influence(pairs, focus, factors)
        lower = max(best.lower, Bound.of(float(focus @ variances), rates, weights).at(1.0))
        worst, near = precision.scan(0.95, float(variances.max()))
        if worst < best.worst:
            best = replace(best, weights=weights, worst=worst, pairs=pairs, focus=focus)
        best = replace(best, lower=lower)
        if best.gap <= gap:
            break
        near = near.without(pairs)
        near = near[_highest(precision.measure(near)[0], 0.95 * variances.max(), 2 * room)]
        level, rates[working] = rates[working].max(), 0
        fresh = _highest(rates, 0.97 * level, room // 2)
        if not len(near) and not len(fresh):
            break
        pairs, working = pairs + near, np.union1d(working, fresh)
    return best


def _room(arms: Arms) -> int:
    """The size of the first working set of arms."""
    return min(min(arms.dimension * (arms.dimension + 1) // 2, 15 * arms.dimension) + 100, arms.size)


def _highest(values: Floats, above: float, most: int) -> Ints:
    order = np.argsort(-values, kind="stable")[:most]
    return order[values[order] > above]


def _sparsen(problem: Comparison, solution: Solution, gap: float) -> Floats:
    """Spend what is left of the gap on a smaller support."""
    bar = max(solution.lower * (1 + 0.999 * gap), solution.worst)
    pairs, weights = solution.pairs, solution.weights

    def acceptable(weights: Floats) -> bool:
        return bool(problem.at(weights).measure(pairs)[0].max(initial=0.0) <= bar)

    for _ in range(ROUNDS):
        pruned = prune(solution.weights, acceptable)
        worst, near = problem.at(pruned).scan(0.99)
        if worst <= bar:
            weights = pruned
            break
        pairs += near.without(pairs)
    if problem.arms.dimension <= NEWTON_DIMENSION:
        support = np.flatnonzero(weights)
        weights[support] = caratheodory(problem.arms.vectors(support), weights[support])
    return weights
