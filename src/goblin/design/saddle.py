"""A first-order solver for XY designs: multiplicative steps on the design and on a dual focus.

For a distribution `focus` on pairs let v = Σ focus·variance, and h be the rate at which v falls with
each cell's count. As 1/v is concave in the counts n, no design of N samples has a largest variance
below v² / (N·max h + v - n·h). The steps are a heuristic; this bound is what certifies them.
"""

from dataclasses import dataclass, replace

import numpy as np

from goblin.design.contrasts import Comparison, Pairs, Precision
from goblin.design.result import relative_gap
from goblin.problem.arrays import Floats

FOCUS_MOMENTUM = 0.0
WEIGHT_MOMENTUM = 0.0
FOCUS_STEP = 2.0
WEIGHT_STEP = 0.5
LEAST_WEIGHT = 1e-8  # as a share of the mean; it keeps the information matrix invertible
NEAR = 0.95  # pairs within this share of the worst variance join the working set


@dataclass(frozen=True)
class Bound:
    """A lower bound on the largest variance, for designs of any size."""

    value: float = 0.0
    steepest: float = 1.0
    rest: float = 0.0

    @classmethod
    def of(cls, value: float, rates: Floats, counts: Floats) -> "Bound":
        return cls(value, float(rates.max()), max(value - float(counts @ rates), 0.0))

    def at(self, total: float) -> float:
        return self.value**2 / (total * self.steepest + self.rest) if self.value else 0.0


@dataclass(frozen=True, eq=False)
class Solution:
    """A design of `total` samples with largest variance `worst`, and the dual side of it."""

    weights: Floats
    total: float
    worst: float
    lower: float
    elasticity: float  # the share of the variance that more samples would shrink
    pairs: Pairs
    focus: Floats

    @property
    def gap(self) -> float:
        return relative_gap(self.worst, self.lower)


def rescale(total: float, worst: float, allowed: float, elasticity: float) -> float:
    """Newton's step on 1/variance towards the total that meets `allowed`; exact at elasticity 1."""
    ratio = worst / allowed
    return total * max(1 + (ratio - 1) / max(elasticity, 0.02), ratio / 4)


class Ascent:
    """The dual player: a working set of pairs, and a focus that moves to those of high variance."""

    def __init__(self, precision: Precision) -> None:
        problem = precision.problem
        self.pairs = problem.complete or precision.scan(0.7)[1].without(problem.chain()[np.arange(0)])
        self.focus = np.ones(len(self.pairs)) if problem.complete else 1 / self.pairs.crowding()
        self.focus /= self.focus.sum()
        self._velocity = np.zeros(len(self.pairs))

    def refresh(self, precision: Precision, variances: Floats) -> float:
        """Trade idle pairs for those near the worst, and return the worst variance of all."""
        worst, found = precision.scan(NEAR, float(variances.max()))
        keep = (self.focus > 1e-2 / len(self.focus)) | (variances > NEAR * variances.max())
        pairs, focus = self.pairs[keep], self.focus[keep]
        fresh = found.without(pairs)
        entry = 0.3 / max(len(pairs), len(fresh)) / np.sqrt(fresh.crowding())
        self.pairs, self.focus = pairs + fresh, np.concatenate([focus, entry])
        self._velocity = np.concatenate([self._velocity[keep], np.zeros(len(fresh))])
        return worst

    def step(self, variances: Floats, size: float) -> None:
        slope = np.log(np.maximum(variances / (self.focus @ variances) * self.focus.sum(), 1e-3))
        self._velocity = np.clip(FOCUS_MOMENTUM * self._velocity + size * slope, -3, 2)
        focus = self.focus * np.exp(self._velocity)
        self.focus = np.maximum(focus / focus.sum(), 1e-6 / len(focus))
        self.focus /= self.focus.sum()


def initial_weights(problem: Comparison) -> Floats:
    """Even weights, tilted to the targets themselves when they are fewer than the dimensions."""
    weights = problem.measurable / problem.measurable.sum()
    if problem.vectors is None and len(problem.cells) < problem.arms.dimension:
        weights[problem.cells] += problem.measurable[problem.cells] * 2 / len(problem.cells)
    return np.asarray(weights / weights.sum())


def descend(
    problem: Comparison, gap: float, steps: int, *, allowed: float | None = None, most: float = np.inf
) -> Solution:
    """The best design found in `steps` steps, or the first within `gap` of the optimum.

    The total is 1 unless a variance is `allowed`. It then moves with the weights, up to `most`, to
    where the design just meets that variance.
    """
    weights, total = initial_weights(problem), 1.0
    if allowed is not None:
        total = min(max(2 * min(problem.arms.dimension, len(problem.cells)) / allowed, 1.0), most)
    precision = problem.at(total * weights)
    dual = Ascent(precision)
    velocity, bound, best = np.zeros(len(weights)), Bound(), None
    elasticity, due, scanned = 1.0, 3, 0
    for step in range(steps + 1):
        variances, factors = precision.measure(dual.pairs)
        worst = float(variances.max(initial=0.0))
        if worst == 0:
            return Solution(weights, total, 0.0, 0.0, 1.0, dual.pairs, dual.focus)
        wanted = gap if allowed is None else gap * max(elasticity, 0.4)
        promising = relative_gap(worst, bound.at(total)) <= wanted and step > scanned + 1
        exact = problem.complete is not None
        if not exact and (step in (due, steps) or promising):
            worst, exact = dual.refresh(precision, variances), True
            variances, factors = precision.measure(dual.pairs)
            due, scanned = step + min(3 + step // 2, 20), step
        dual.step(variances, FOCUS_STEP / max(elasticity, 0.3))
        rates = precision.influence(dual.pairs, dual.focus, factors)
        value, mean_rate = float(dual.focus @ variances), float(weights @ rates)
        elasticity = min(total * mean_rate / value, 1.0)
        bound = max(bound, Bound.of(value, rates, total * weights), key=lambda bound: bound.at(total))
        following = total
        if allowed is not None:
            following = min(max(rescale(total, worst, allowed, elasticity), 1.0), most)
        settled = problem.is_homogeneous or abs(following / total - 1) < 0.1
        if exact and (settled or (step == steps and best is None)):
            found = Solution(weights, total, worst, bound.at(total), elasticity, dual.pairs, dual.focus)
            if best is not None:
                best = replace(best, lower=max(best.lower, bound.at(best.total)))
            best = found if best is None or found.gap < best.gap else best
            if best.gap <= wanted:
                break
        if mean_rate > 0:
            slope = np.log(np.maximum(rates / mean_rate, 1e-3))
            velocity = np.clip(WEIGHT_MOMENTUM * velocity + WEIGHT_STEP * slope, -3, 2)
            weights = weights * np.exp(velocity)
            weights = np.maximum(weights / weights.sum(), LEAST_WEIGHT / len(weights)) * problem.measurable
            weights /= weights.sum()
        total = following
        precision = problem.at(total * weights)
    assert best is not None
    return best
