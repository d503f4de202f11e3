"""Updating the residuals' distribution, with the residuals themselves integrated out.

A cell's scale is the product of its task's, its left item's and its right item's.
"""

import math

import numpy as np

from goblin.inference.posterior.columns import propose_step
from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import Data
from goblin.inference.posterior.groups import residual_centre
from goblin.inference.posterior.mixture import component
from goblin.inference.posterior.model import (
    CENTRES,
    CONCENTRATIONS,
    ITEM_SPREADS,
    LEFT,
    LEFT_SPREAD,
    RESIDUAL,
    RIGHT,
    SINGLE,
    TASK,
    TASK_RESIDUALS,
    TASK_SPREAD,
    WEIGHTS,
    Model,
)
from goblin.inference.posterior.work import Work
from goblin.problem.arrays import Floats


@compiled
def set_scales(model: Model, data: Data, state: Floats, work: Work) -> None:
    singles, spreads = model.places[SINGLE], model.places[ITEM_SPREADS]
    left, right = math.exp(state[singles + LEFT_SPREAD]), math.exp(state[singles + LEFT_SPREAD + 1])
    for c in range(len(data.cells)):
        log = (
            state[model.places[TASK_RESIDUALS] + data.items[TASK, c]]
            + left * state[spreads + data.items[LEFT, c]]
        )
        log += right * state[spreads + model.sizes[LEFT] + data.items[RIGHT, c]]
        work.scales[c] = math.exp(log) if model.has_residual else 0.0


@compiled
def set_errors(work: Work) -> None:
    """Each target's distance from what is expected of it, and the precision of that."""
    for c in range(len(work.errors)):
        mean, variance = component(work.kinds[c], work.scales[c])
        work.errors[c] = work.targets[c] - work.structure[c] - mean
        work.weights[c] = 1 / (variance + work.blur[c])


@compiled
def update_kinds(model: Model, state: Floats, work: Work, rng: np.random.Generator) -> None:
    """Each residual's mixture component, then the components' weights."""
    weights = state[model.places[WEIGHTS] : model.places[WEIGHTS] + len(CENTRES)]
    running, counts = work.stats[0], work.stats[1]
    counts[: len(CENTRES)] = 0.0
    for c in range(len(work.kinds)):
        gap, scale, total = work.targets[c] - work.structure[c], work.scales[c], 0.0
        for k in range(len(CENTRES)):
            mean, variance = component(k, scale)
            precision = 1 / (variance + work.blur[c])
            total += weights[k] * math.sqrt(precision) * math.exp(-0.5 * precision * (gap - mean) ** 2)
            running[k] = total
        kind, chosen = 0, total * rng.random()
        while running[kind] < chosen:
            kind += 1
        work.kinds[c] = kind if total > 0 else len(CENTRES) - 1 - (gap > 0)
        counts[work.kinds[c]] += 1
    total = 0.0
    for k in range(len(CENTRES)):
        weights[k] = rng.standard_gamma(CONCENTRATIONS[k] + counts[k]) + 1e-300
        total += weights[k]
    for k in range(len(CENTRES)):
        weights[k] /= total


@compiled
def update_scales(
    model: Model, data: Data, state: Floats, work: Work, axis: int, rng: np.random.Generator
) -> None:
    """Move every log scale of one axis at once, each accepted on its own cells' evidence."""
    singles, size, proposed = model.places[SINGLE], model.sizes[axis], work.stats[2]
    start, centre, spread = model.places[TASK_RESIDUALS], state[singles + RESIDUAL], TASK_SPREAD
    strength, step = 1.0, 0.1 if rng.random() < 0.5 else 0.6
    if axis != TASK:
        start = model.places[ITEM_SPREADS] + (model.sizes[LEFT] if axis == RIGHT else 0)
        centre, spread, strength, step = 0.0, 1.0, math.exp(state[singles + LEFT_SPREAD + axis - LEFT]), 0.8
    for i in range(size):
        proposed[i] = propose_step(state[start + i], centre, spread, step, rng)
        work.stats[0, i] = math.exp(strength * (proposed[i] - state[start + i]))
    _score(data, work, axis, size)
    for i in range(size):
        if -rng.standard_exponential() < work.stats[1, i]:
            state[start + i] = proposed[i]
        else:
            work.stats[0, i] = 1.0
    _rescale(data, work, axis)
    if axis != TASK:
        _update_strength(model, data, state, work, axis, start, rng)


@compiled
def update_common_scale(
    model: Model, data: Data, state: Floats, work: Work, rng: np.random.Generator
) -> None:
    """Move the scale that the tasks have in common, and each task's with it."""
    common, tasks, step = (
        model.places[SINGLE] + RESIDUAL,
        model.sizes[TASK],
        (0.06, 0.25, 0.8)[int(3 * rng.random())],
    )
    change = (
        propose_step(state[common], residual_centre(model, state), model.singles[RESIDUAL, 1], step, rng)
        - state[common]
    )
    work.stats[0, :tasks] = math.exp(change)
    if -rng.standard_exponential() < _score(data, work, TASK, tasks):
        state[common] += change
        for task in range(tasks):
            state[model.places[TASK_RESIDUALS] + task] += change
        _rescale(data, work, TASK)


@compiled
def _update_strength(
    model: Model, data: Data, state: Floats, work: Work, axis: int, start: int, rng: np.random.Generator
) -> None:
    """How much the items of one side differ in their residuals' scale."""
    which, size = LEFT_SPREAD + axis - LEFT, model.sizes[axis]
    old = state[model.places[SINGLE] + which]
    new = propose_step(
        old, model.singles[which, 0], model.singles[which, 1], 0.3 if rng.random() < 0.4 else 0.9, rng
    )
    for i in range(size):
        work.stats[0, i] = math.exp((math.exp(new) - math.exp(old)) * state[start + i])
    if -rng.standard_exponential() < _score(data, work, axis, size):
        state[model.places[SINGLE] + which] = new
        _rescale(data, work, axis)


@compiled
def _score(data: Data, work: Work, axis: int, size: int) -> float:
    """The log likelihood ratio of multiplying each item's scale by stats[0]: in stats[1], and in all."""
    factors, ratios, products = work.stats[0], work.stats[1], work.stats[3]
    ratios[:size], products[:size] = 0.0, 1.0
    for c in range(len(work.kinds)):
        item, kind, gap = data.items[axis, c], work.kinds[c], work.targets[c] - work.structure[c]
        (old, before), (new, after) = (
            component(kind, work.scales[c]),
            component(kind, work.scales[c] * factors[item]),
        )
        before, after = before + work.blur[c], after + work.blur[c]
        ratios[item] += (gap - old) ** 2 / before - (gap - new) ** 2 / after
        products[item] *= before / after
        if not 1e-100 < products[item] < 1e100:
            ratios[item], products[item] = ratios[item] + math.log(products[item]), 1.0
    total = 0.0
    for i in range(size):
        ratios[i] = (ratios[i] + math.log(products[i])) / 2
        total += ratios[i]
    return total


@compiled
def _rescale(data: Data, work: Work, axis: int) -> None:
    for c in range(len(work.scales)):
        work.scales[c] *= work.stats[0, data.items[axis, c]]
