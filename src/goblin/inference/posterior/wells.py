"""Updating what lies between a cell's mean and its wells: the noise, and each plate's offset.

A stated noise is a floor that the results may raise. The noise may also grow with the cell's level.
Under the prior that, the rise and the offsets are each exactly absent most of the time.
"""

import math

import numpy as np

from goblin.inference.posterior.columns import propose_step
from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import QUIET, Data
from goblin.inference.posterior.model import NOISE, NOISE_SLOPE, OFFSETS, SINGLE, Model
from goblin.inference.posterior.work import Work
from goblin.problem.arrays import Floats

EVEN = 1.3  # a noise slope parameter smaller than this is none


@compiled
def noise_at(stated: float, raw: float, raw_slope: float, level: float) -> float:
    """The SD of one well of a cell at this level."""
    slope = 0.5 * math.copysign(max(abs(raw_slope) - EVEN, 0.0), raw_slope)
    if stated == 0:
        return max(math.exp(raw + slope * level), QUIET)
    return stated * math.exp(max(max(raw, 0.0) + slope * level, 0.0))


@compiled
def offset_sd(stated: float, raw_noise: float, raw: float) -> float:
    return 2 * max(raw, 0.0) * noise_at(stated, raw_noise, 0.0, 0.0)


@compiled
def _precisions(data: Data, raw: float, raw_slope: float, out: Floats) -> float:
    """One well's precision in each cell. Returns the sum over wells of its log."""
    even, total = abs(raw_slope) <= EVEN, 0.0
    precision = noise_at(data.noise, raw, 0.0, 0.0) ** -2
    log = math.log(precision)
    for c in range(len(out)):
        if not even:
            precision = noise_at(data.noise, raw, raw_slope, data.levels[c]) ** -2
            log = math.log(precision)
        out[c] = precision
        total += data.counts[c] * log
    return total


@compiled
def set_means(model: Model, data: Data, state: Floats, work: Work) -> None:
    singles = state[model.places[SINGLE] :]
    _precisions(data, singles[NOISE], singles[NOISE_SLOPE], work.spare)
    work.means[:] = 0.0
    for row in range(len(data.row_cells)):
        offset = work.offsets[data.row_plates[row]] if data.row_plates[row] >= 0 else 0.0
        work.means[data.row_cells[row]] += data.row_counts[row] * (data.row_means[row] - offset)
    for c in range(len(work.means)):
        work.means[c] /= data.counts[c]
        work.variances[c] = 1 / (data.counts[c] * (1.0 if data.binary else work.spare[c]))


@compiled
def update_wells(model: Model, data: Data, state: Floats, work: Work, rng: np.random.Generator) -> None:
    singles, squares, precisions = state[model.places[SINGLE] :], work.loads, work.spare
    if data.plates:
        _precisions(data, singles[NOISE], singles[NOISE_SLOPE], precisions)
        _update_offsets(model, data, singles, work, rng)
    for c in range(len(squares)):
        squares[c] = data.squares[c]
    for row in range(len(data.row_cells)):
        c, plate = data.row_cells[row], data.row_plates[row]
        squares[c] += (
            data.row_counts[row]
            * (data.row_means[row] - work.truths[c] - (work.offsets[plate] if plate >= 0 else 0.0)) ** 2
        )
    score = _score(data, singles, work)
    for which in (NOISE, NOISE_SLOPE):
        old, step = singles[which], (0.04, 0.15, 0.8)[int(3 * rng.random())]
        singles[which] = propose_step(old, model.singles[which, 0], model.singles[which, 1], step, rng)
        new = _score(data, singles, work)
        if -rng.standard_exponential() < new - score:
            score = new
        else:
            singles[which] = old
    set_means(model, data, state, work)


@compiled
def _score(data: Data, singles: Floats, work: Work) -> float:
    total = _precisions(data, singles[NOISE], singles[NOISE_SLOPE], work.spare)
    for c in range(len(work.spare)):
        total -= work.spare[c] * work.loads[c]
    sd = offset_sd(data.noise, singles[NOISE], singles[OFFSETS])
    for plate in range(data.plates if sd > 0 else 0):
        total -= (work.offsets[plate] / sd) ** 2 + 2 * math.log(sd)
    return total / 2


@compiled
def _update_offsets(model: Model, data: Data, singles: Floats, work: Work, rng: np.random.Generator) -> None:
    """Their SD with the offsets integrated out, then the offsets."""
    precision, pull = work.stats[0], work.stats[1]
    precision[: data.plates], pull[: data.plates] = 0.0, 0.0
    for row in range(len(data.row_cells)):
        c, plate = data.row_cells[row], data.row_plates[row]
        if plate >= 0:
            precision[plate] += data.row_counts[row] * work.spare[c]
            pull[plate] += data.row_counts[row] * work.spare[c] * (data.row_means[row] - work.truths[c])
    step = 0.15 if rng.random() < 0.5 else 0.9
    raw = propose_step(singles[OFFSETS], model.singles[OFFSETS, 0], model.singles[OFFSETS, 1], step, rng)
    old, new = (
        offset_sd(data.noise, singles[NOISE], singles[OFFSETS]) ** 2,
        offset_sd(data.noise, singles[NOISE], raw) ** 2,
    )
    ratio = 0.0
    for plate in range(data.plates):
        before, after = 1 + old * precision[plate], 1 + new * precision[plate]
        ratio += pull[plate] ** 2 * (new / after - old / before) + math.log(before / after)
    if -rng.standard_exponential() < ratio / 2:
        singles[OFFSETS], old = raw, new
    for plate in range(data.plates):
        variance = old / (1 + old * precision[plate])
        work.offsets[plate] = variance * pull[plate] + math.sqrt(variance) * rng.standard_normal()
