"""The monotone link from latent values to means, and the latent values of the measured cells.

The link is the identity between two knees and may curve beyond each, so it can learn a floor, a
ceiling or a skew. Under the prior it is straight about half the time. Known bounds clip it.
For 0/1 outcomes it is the logistic function.
"""

import math

import numpy as np

from goblin.inference.posterior.columns import propose_step
from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import Data
from goblin.inference.posterior.groups import bend_spread
from goblin.inference.posterior.mixture import component
from goblin.inference.posterior.model import (
    HIGH_BEND,
    HIGH_KNEE,
    LOW_BEND,
    LOW_KNEE,
    SINGLE,
    Model,
)
from goblin.inference.posterior.work import Work
from goblin.problem.arrays import Floats

Link = tuple[
    float, float, float, float, float, float, bool
]  # knees, curvatures, bounds, and whether logistic
STRAIGHT, UNSKEWED = (
    0.7,
    1.4,
)  # a bend must pass the first to flatten the link, or minus the second to steepen it
# The slopes that a flattened link tends to. A ceiling with none would rule out whatever is not yet seen.
FLOOR_SLOPE, CEILING_SLOPE = 0.02, 0.2
STEEPNESS = 2.5  # of the logistic link


@compiled
def link_of(model: Model, data: Data, state: Floats) -> Link:
    singles = state[model.places[SINGLE] :]
    low, high = singles[LOW_KNEE], max(singles[LOW_KNEE], singles[HIGH_KNEE])
    if not model.bends:
        return low, high, 0.0, 0.0, data.low, data.high, data.binary
    floor = 3 * max(singles[LOW_BEND] - STRAIGHT, 0.0) ** 2
    ceiling = 0.7 * max(singles[HIGH_BEND] - STRAIGHT, 0.0) + min(singles[HIGH_BEND] + UNSKEWED, 0.0)
    return low, high, floor, ceiling, data.low, data.high, data.binary


@compiled
def is_identity(link: Link, data: Data) -> bool:
    """Over the measured cells. The residuals can then be integrated out, which mixes far better."""
    return link[2] == 0 and link[3] == 0 and not data.near_bound and not data.binary


@compiled
def bend(link: Link, latent: float) -> tuple[float, float]:
    """The mean, and the link's slope there."""
    low, high, floor, ceiling, least, most, logistic = link
    if logistic:
        mean = 1 / (1 + math.exp(-STEEPNESS * latent))
        return mean, STEEPNESS * mean * (1 - mean)
    knee, curvature = (low, floor) if latent < low else (high, ceiling if latent > high else 0.0)
    stretch = 1 + abs(curvature * (latent - knee))
    factor, slope = stretch, 2 * stretch - 1
    if curvature > 0:
        last = FLOOR_SLOPE if latent < low else CEILING_SLOPE
        factor, slope = last + (1 - last) / stretch, last + (1 - last) / stretch**2
    mean = knee + factor * (latent - knee)
    return min(max(mean, least), most), slope if least < mean < most else 0.0


@compiled
def unbend(link: Link, mean: float) -> tuple[float, float]:
    """The latent value with this mean if there were no bounds, and the slope there."""
    low, high, floor, ceiling, _, _, logistic = link
    if logistic:
        mean = min(max(mean, 1e-9), 1 - 1e-9)
        return math.log(mean / (1 - mean)) / STEEPNESS, STEEPNESS * mean * (1 - mean)
    knee, curvature = (low, floor) if mean < low else (high, ceiling if mean > high else 0.0)
    if curvature >= 0:
        last, depth = FLOOR_SLOPE if mean < low else CEILING_SLOPE, curvature * abs(mean - knee)
        beyond = 2 * (mean - knee) / (1 - depth + math.sqrt((1 - depth) ** 2 + 4 * last * depth))
        return knee + beyond, last + (1 - last) / (1 + curvature * abs(beyond)) ** 2
    slope = math.sqrt(1 - 4 * curvature * abs(mean - knee))
    return knee + 2 * (mean - knee) / (1 + slope), slope


@compiled
def _likelihood(link: Link, latent: float, seen: float, variance: float) -> tuple[float, float, float]:
    """The log likelihood of a cell's wells, with its gradient and information in the latent value."""
    mean, slope = bend(link, latent)
    if link[6]:  # `variance` is one over the number of wells
        logit = STEEPNESS * latent
        log = seen * logit - max(logit, 0.0) - math.log1p(math.exp(-abs(logit)))
        return log / variance, STEEPNESS * (seen - mean) / variance, STEEPNESS * slope / variance
    return -0.5 * (seen - mean) ** 2 / variance, slope * (seen - mean) / variance, slope * slope / variance


@compiled
def update_latent(link: Link, identity: bool, work: Work, rng: np.random.Generator) -> None:
    """A Newton proposal for each cell, exact on a straight stretch; sometimes a draw from the prior."""
    from_prior = not identity and rng.random() < 0.25
    for c in range(len(work.latent)):
        centre, prior = component(work.kinds[c], work.scales[c])
        centre, seen, variance = centre + work.structure[c], work.means[c], work.variances[c]
        if identity or prior == 0:
            gain = prior / (prior + variance)
            work.latent[c] = (
                centre + gain * (seen - centre) + math.sqrt(gain * variance) * rng.standard_normal()
            )
            continue
        old, step = work.latent[c], rng.standard_normal()
        before, gradient, information = _likelihood(link, old, seen, variance)
        if from_prior:
            new = centre + math.sqrt(prior) * step
            ratio = _likelihood(link, new, seen, variance)[0] - before
        else:
            there = information + 1 / prior
            new = old + (gradient + (centre - old) / prior) / there + step / math.sqrt(there)
            after, gradient, information = _likelihood(link, new, seen, variance)
            back = information + 1 / prior
            miss = old - new - (gradient + (centre - new) / prior) / back
            ratio = after - before + ((old - centre) ** 2 - (new - centre) ** 2) / (2 * prior)
            ratio += (
                step * step - back * miss * miss + (0.0 if back == there else math.log(back / there))
            ) / 2
        if ratio > -1e-9 or -rng.standard_exponential() < ratio:
            work.latent[c] = new


@compiled
def update_link(model: Model, data: Data, state: Floats, work: Work, rng: np.random.Generator) -> None:
    """Move one of the link's parameters, holding either the latent values or the means still."""
    which = LOW_KNEE + int(4 * rng.random())
    place, step = model.places[SINGLE] + which, (0.08, 0.25, 0.9)[int(3 * rng.random())]
    old, before = state[place], link_of(model, data, state)
    spread = bend_spread(model, state) if which >= LOW_BEND else model.singles[which, 1]
    state[place] = propose_step(old, model.singles[which, 0], spread, step, rng)
    after, keep_means, ratio, product = link_of(model, data, state), rng.random() < 0.6, 0.0, 1.0
    free_before = (*before[:4], -math.inf, math.inf, False)
    for c in range(len(work.latent)):
        latent = work.latent[c]
        if keep_means:
            mean, slope = bend(free_before, latent)
            work.spare[c], new_slope = unbend(after, mean)
            centre, prior = component(work.kinds[c], work.scales[c])
            centre += work.structure[c]
            ratio += ((latent - centre) ** 2 - (work.spare[c] - centre) ** 2) / (2 * prior)
            product *= slope / new_slope
            if not 1e-100 < product < 1e100:
                ratio, product = ratio + math.log(product), 1.0
        else:
            seen = work.means[c]
            misses = (seen - bend(before, latent)[0]) ** 2 - (seen - bend(after, latent)[0]) ** 2
            ratio += misses / (2 * work.variances[c])
    if -rng.standard_exponential() >= ratio + math.log(product):
        state[place] = old
    elif keep_means:
        for c in range(len(work.latent)):
            work.latent[c] = work.spare[c]
