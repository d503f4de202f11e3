"""Updating the columns. Given the others one column is a linear Gaussian model, so it is drawn whole,
and its scale and share move with the column integrated out."""

import math

import numpy as np

from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import Data
from goblin.inference.posterior.model import GROUPS, SCALES, SHARED, SHARES, TASK, Model
from goblin.inference.posterior.work import Work
from goblin.problem.arrays import Floats, Ints


@compiled
def reach(model: Model, data: Data, column: int) -> tuple[int, int, int, int]:
    """The range of measured cells that a column touches, its first item, and its number of items."""
    task, axis = model.task[column], model.axis[column]
    if task == SHARED:
        return 0, len(data.cells), 0, model.sizes[axis]
    own = axis == TASK
    return data.bounds[task], data.bounds[task + 1], task if own else 0, 1 if own else model.sizes[axis]


@compiled
def lay_out(model: Model, data: Data, state: Floats, work: Work) -> None:
    """Fill the slots and the structure from the state."""
    for column in range(len(model.axis)):
        begin, end, first, _ = reach(model, data, column)
        for c in range(begin, end):
            work.slots[model.slot[column], c] = state[
                model.start[column] + data.items[model.axis[column], c] - first
            ]
    work.structure[:] = 0.0
    for a, b, d in model.terms:
        for c in range(len(data.cells)):
            work.structure[c] += work.slots[a, c] * work.slots[b, c] * work.slots[d, c]


@compiled
def update_columns(model: Model, data: Data, state: Floats, work: Work, rng: np.random.Generator) -> None:
    """Needs `work.weights` and `work.errors`, and keeps the errors and the structure up to date."""
    precision, pull, terms = work.stats[0], work.stats[1], model.terms
    scales, shares, groups = model.places[SCALES], model.places[SHARES], model.places[GROUPS]
    for column in range(len(model.axis)):
        axis, slot, start = model.axis[column], model.slot[column], model.start[column]
        begin, end, first, size = reach(model, data, column)
        loads, own, items = work.loads[begin:end], work.slots[slot, begin:end], data.items[axis, begin:end]
        weights, errors = work.weights[begin:end], work.errors[begin:end]
        _loadings(terms, work.slots, slot, begin, loads)
        precision[:size], pull[:size] = 0.0, 0.0
        for c in range(end - begin):
            weighted = weights[c] * loads[c]
            precision[items[c] - first] += weighted * loads[c]
            pull[items[c] - first] += weighted * (errors[c] + loads[c] * own[c])

        scale, logit, group = state[scales + column], state[shares + column], model.share_group[column]
        new_scale, new_logit = scale, logit
        if group >= 0 and rng.random() < 0.5:
            new_logit = _propose(logit, state[groups + group], model.groups[group, 2], rng)
        else:
            scale_group = model.scale_group[column]
            new_scale = _propose(scale, state[groups + scale_group], model.groups[scale_group, 2], rng)
        width = model.widths[axis] if group >= 0 or model.share[column] > 0 else 0
        features, free = model.features[axis], model.free_mean[column]
        old = _variances(scale, logit, free, model.share[column] if group < 0 else -1.0)
        new = _variances(new_scale, new_logit, free, model.share[column] if group < 0 else -1.0)
        ratio = -_evidence(features, width, size, old, work.stats, work.weighted, work.gram[0])
        ratio += _evidence(features, width, size, new, work.stats, work.weighted, work.gram[1])
        accepted = -rng.standard_exponential() < ratio
        if accepted:
            state[scales + column], state[shares + column] = new_scale, new_logit
        values = state[start : start + size]
        _draw(features, width, new if accepted else old, work.stats, work.gram[int(accepted)], values, rng)

        structure = work.structure[begin:end]
        for c in range(end - begin):
            value = values[items[c] - first]
            change = loads[c] * (value - own[c])
            errors[c] -= change
            structure[c] += change
            own[c] = value


@compiled
def _loadings(terms: Ints, slots: Floats, slot: int, begin: int, loads: Floats) -> None:
    """What multiplies the slot's column at each cell."""
    loads[:] = 0.0
    for term in range(len(terms)):
        for place in range(3):
            if terms[term, place] == slot:
                one, other = slots[terms[term, place - 1], begin:], slots[terms[term, place - 2], begin:]
                for c in range(len(loads)):
                    loads[c] += one[c] * other[c]


@compiled
def propose_step(value: float, centre: float, spread: float, step: float, rng: np.random.Generator) -> float:
    """A step, of up to 1, that leaves the normal prior invariant, so that only the likelihood decides."""
    return centre + math.sqrt(1 - step * step) * (value - centre) + step * spread * rng.standard_normal()


@compiled
def _propose(value: float, centre: float, spread: float, rng: np.random.Generator) -> float:
    return propose_step(value, centre, spread, 0.3 if rng.random() < 0.5 else 0.9, rng)


@compiled
def _variances(scale: float, logit: float, free: float, fixed: float) -> tuple[float, float, float]:
    """The prior SDs of the free mean and of a coefficient, and the variance of an item's own part."""
    size = math.exp(scale)
    rest = 1 - fixed if fixed >= 0 else 1 / (1 + math.exp(logit))
    return size * math.sqrt(free), size * math.sqrt(1 - rest), size * size * rest


@compiled
def _evidence(
    features: Floats,
    width: int,
    size: int,
    prior: tuple[float, float, float],
    stats: Floats,
    weighted: Floats,
    gram: Floats,
) -> float:
    """The log marginal likelihood of a column. It leaves the coefficients' Cholesky factor in `gram`."""
    free, coefficient, own = prior
    precision, pull, soft_precision, soft_pull = stats[0], stats[1], stats[2], stats[3]
    total, product = 0.0, 1.0
    for i in range(size):
        spread = 1 + own * precision[i]
        soft_precision[i], soft_pull[i] = precision[i] / spread, pull[i] / spread
        total += own * pull[i] * soft_pull[i]
        product *= spread
        if product > 1e200:
            total, product = total - math.log(product), 1.0
    total -= math.log(product)
    last = len(gram) - 1
    for a in range(0 if free > 0 else 1, width + 1):
        sd, row, side = coefficient if a else free, features[a], 0.0
        for i in range(size):
            weighted[i] = row[i] * soft_precision[i]
            side += row[i] * soft_pull[i]
        side *= sd
        for b in range(0 if free > 0 else 1, a + 1):
            entry = 0.0
            for i in range(size):
                entry += weighted[i] * features[b, i]
            entry = entry * sd * (coefficient if b else free) + (a == b)
            for k in range(0 if free > 0 else 1, b):
                entry -= gram[a, k] * gram[b, k]
            if b < a:
                gram[a, b] = entry / gram[b, b]
                side -= gram[a, b] * gram[last, b]
            else:
                gram[a, a] = math.sqrt(max(entry, 1.0))
        gram[last, a] = side / gram[a, a]
        total += gram[last, a] ** 2 - 2 * math.log(gram[a, a])
    return total / 2


@compiled
def _draw(
    features: Floats,
    width: int,
    prior: tuple[float, float, float],
    stats: Floats,
    gram: Floats,
    values: Floats,
    rng: np.random.Generator,
) -> None:
    free, coefficient, own = prior
    solved = gram[len(gram) - 1]
    values[:] = 0.0
    for a in range(width, -1 if free > 0 else 0, -1):
        entry = solved[a] + rng.standard_normal()
        for b in range(a + 1, width + 1):
            entry -= gram[b, a] * solved[b]
        solved[a] = entry / gram[a, a]
        weight = solved[a] * (coefficient if a else free)
        for i in range(len(values)):
            values[i] += weight * features[a, i]
    for i in range(len(values) if own > 0 else 0):
        variance = own / (1 + own * stats[0, i])
        values[i] += (
            variance * (stats[1, i] - stats[0, i] * values[i]) + math.sqrt(variance) * rng.standard_normal()
        )
