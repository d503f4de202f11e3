"""The top of the hierarchy: the groups' means, and the priors that depend on how much features explain.

Where features account for the items on both sides, the world is probably nearly bilinear in them, so
a large residual and a bent link both become less likely.
"""

import math

import numpy as np

from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.model import (
    GROUPS,
    HIGH_BEND,
    LOW_BEND,
    RESIDUAL,
    SCALES,
    SHARES,
    SINGLE,
    TASK,
    TASK_RESIDUALS,
    TASK_SPREAD,
    Model,
)
from goblin.problem.arrays import Floats

EXACTNESS = 1.1  # the residual's prior scale falls as this power of the share that features leave unexplained


@compiled
def _explained(model: Model, state: Floats) -> float:
    product = 1.0
    for group in model.side_shares:
        product *= 0.0 if group < 0 else 1 / (1 + math.exp(-state[model.places[GROUPS] + group]))
    return product


@compiled
def residual_centre(model: Model, state: Floats) -> float:
    """The prior mean of the log residual scale that the tasks have in common."""
    return float(model.singles[RESIDUAL, 0] + EXACTNESS * math.log(max(1 - _explained(model, state), 1e-4)))


@compiled
def bend_spread(model: Model, state: Floats) -> float:
    """The prior SD of the link's two bends."""
    return 1 - 0.8 * _explained(model, state) ** 2


@compiled
def _log_dependants(model: Model, state: Floats) -> float:
    singles, spread = state[model.places[SINGLE] :], bend_spread(model, state)
    squares = ((singles[RESIDUAL] - residual_centre(model, state)) / model.singles[RESIDUAL, 1]) ** 2
    if model.bends:
        squares += (singles[LOW_BEND] ** 2 + singles[HIGH_BEND] ** 2) / spread**2 + 4 * math.log(spread)
    return float(-squares / 2)


@compiled
def _propose_group(model: Model, state: Floats, group: int, rng: np.random.Generator) -> float:
    """A group's mean, drawn given its members."""
    centre, spread, within = model.groups[group]
    precision, pull = 1 / spread**2, centre / spread**2
    for column in range(len(model.axis)):
        if model.scale_group[column] == group or model.share_group[column] == group:
            part = SCALES if model.scale_group[column] == group else SHARES
            precision += 1 / within**2
            pull += state[model.places[part] + column] / within**2
    return float(pull / precision + rng.standard_normal() / math.sqrt(precision))


@compiled
def update_groups(model: Model, state: Floats, rng: np.random.Generator) -> None:
    for group in range(len(model.groups)):
        place, matters = (
            model.places[GROUPS] + group,
            group == model.side_shares[0] or group == model.side_shares[1],
        )
        old, before = state[place], _log_dependants(model, state) if matters else 0.0
        state[place] = _propose_group(model, state, group, rng)
        if matters and -rng.standard_exponential() >= _log_dependants(model, state) - before:
            state[place] = old
    precision = 1 / model.singles[RESIDUAL, 1] ** 2
    pull = precision * residual_centre(model, state)
    for task in range(model.sizes[TASK]):
        precision += 1 / TASK_SPREAD**2
        pull += state[model.places[TASK_RESIDUALS] + task] / TASK_SPREAD**2
    state[model.places[SINGLE] + RESIDUAL] = pull / precision + rng.standard_normal() / math.sqrt(precision)
