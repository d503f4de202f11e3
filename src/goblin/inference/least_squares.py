"""Least squares and ridge regression from each cell's count and mean (eq. 7 of the GOBLIN paper)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from goblin.inference.estimates import Estimates
from goblin.inference.noise import Noise
from goblin.problem.arms import Arms
from goblin.problem.arrays import Floats
from goblin.problem.covariance import Covariance, Ridge, covariance
from goblin.problem.observations import Tally
from goblin.problem.problem import Problem


@dataclass(frozen=True, eq=False)
class Fit:
    """The parameter, every cell's fitted mean, and their covariance for noise of SD 1."""

    theta: Floats
    means: Floats
    covariance: Covariance


def fit(arms: Arms, counts: Floats, means: Floats, ridge: Ridge | None = None) -> Fit:
    inverse = covariance(arms, counts, ridge)
    theta = np.zeros(arms.dims)
    for _ in range(3):  # the later passes remove what the covariance's jitter took from the first
        gradient = arms.moments(counts * (means - arms.means(theta)))
        if ridge is not None:
            relief = ridge.directions @ ((ridge.level - ridge.strengths) * (theta.ravel() @ ridge.directions))
            gradient = gradient - ridge.level * theta + relief.reshape(arms.dims)
        theta = theta + inverse.solve(gradient)
    return Fit(theta, arms.means(theta), inverse)


def levelled(counts: Floats) -> Floats:
    """Counts capped at a million times the least, so that rounding error does not swamp the rare cells."""
    return np.minimum(counts, 1e6 * float(counts.min(where=counts > 0, initial=np.inf)))


def pooled(arms: Arms, counts: Floats, means: Floats) -> tuple[Floats, Floats]:
    """Every cell's fitted mean and its variance for noise of SD 1; NaN where the results do not reach."""
    found = fit(arms, levelled(counts), means)
    variances = np.maximum(found.covariance.variances(), 0)
    known = variances < found.covariance.ceiling
    return np.where(known, found.means, np.nan), np.where(known, variances, np.nan)


def describe(problem: Problem, tally: Tally) -> Estimates:
    """Least squares on all results, with an interval for each pair that ignores how wells were chosen."""
    fits = [pooled(problem.arms, *task) for task in zip(tally.counts, tally.means, strict=True)]
    mean, variance = np.array(fits).swapaxes(0, 1)
    given = problem.question.noise
    noise = Noise.from_replicates(tally) if given is None else Noise(given)
    reach = stdtrit(noise.freedom, (1 + problem.question.confidence) / 2) * noise.sd * np.sqrt(variance)
    return Estimates(mean, mean - reach, mean + reach)
