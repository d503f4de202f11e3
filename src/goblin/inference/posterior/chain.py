"""One Markov chain: where it starts, and its sweep."""

import numpy as np

from goblin.inference.posterior.columns import lay_out, update_columns
from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import Data
from goblin.inference.posterior.groups import update_groups
from goblin.inference.posterior.link import bend, is_identity, link_of, unbend, update_latent, update_link
from goblin.inference.posterior.model import (
    CONCENTRATIONS,
    END,
    FALL,
    GROUPS,
    LEFT,
    RESIDUAL,
    RIGHT,
    SCALES,
    SHARES,
    SINGLE,
    TASK,
    TASK_RESIDUALS,
    WEIGHTS,
    Model,
)
from goblin.inference.posterior.residuals import (
    set_errors,
    set_scales,
    update_common_scale,
    update_kinds,
    update_scales,
)
from goblin.inference.posterior.wells import set_means, update_wells
from goblin.inference.posterior.work import Work, new_work
from goblin.problem.arrays import Floats

SETTLING = 8  # sweeps of the cells' own variables, before a stored state is trusted to meet new results


def first_state(model: Model, rng: np.random.Generator) -> Floats:
    """Random columns, with every other parameter at the centre of its prior."""
    state, places = np.zeros(model.places[END]), model.places
    state[: places[SCALES]] = 0.3 * rng.standard_normal(places[SCALES])
    state[places[SCALES] : places[SHARES]] = model.groups[model.scale_group, 0]
    state[places[GROUPS] : places[SINGLE]] = model.groups[:, 0]
    state[places[SINGLE] : places[TASK_RESIDUALS]] = model.singles[:, 0]
    state[places[TASK_RESIDUALS] :][: model.sizes[TASK]] = model.singles[RESIDUAL, 0]
    state[places[WEIGHTS] : places[END]] = CONCENTRATIONS / CONCENTRATIONS.sum()
    return state


@compiled
def _prepare(model: Model, data: Data, state: Floats, work: Work) -> None:
    lay_out(model, data, state, work)
    set_scales(model, data, state, work)
    set_means(model, data, state, work)
    link = link_of(model, data, state)
    for c in range(len(work.latent)):
        gap = 0.0 if data.binary else unbend(link, work.means[c])[0] - work.structure[c]
        work.latent[c] = work.structure[c] + min(max(gap, FALL), -FALL)


@compiled
def run_chain(
    model: Model,
    data: Data,
    state: Floats,
    work: Work,
    resumed: bool,
    burn: int,
    thin: int,
    states: Floats,
    truths: Floats,
    rng: np.random.Generator,
) -> None:
    """Advance `state`, filling a row of `states` and of the measured cells' `truths` every `thin` sweeps."""
    if not resumed:
        _prepare(model, data, state, work)
    now = work.truths
    for sweep in range(0 if resumed else -SETTLING, burn + thin * len(states)):
        link = link_of(model, data, state)
        identity = is_identity(link, data) or not model.has_residual
        for c in range(len(now)):
            work.targets[c] = work.means[c] if identity else work.latent[c]
            work.blur[c] = work.variances[c] if identity else 0.0
        if sweep >= 0:
            set_errors(work)
            update_columns(model, data, state, work, rng)
        if model.has_residual and sweep >= -6:
            if sweep % 2 == 0:
                update_kinds(model, state, work, rng)
            elif sweep > 0:
                update_scales(model, data, state, work, LEFT if sweep % 4 == 1 else RIGHT, rng)
            if sweep >= 0:
                update_common_scale(model, data, state, work, rng)
            if sweep > 0 and sweep % 4 == 0:
                update_scales(model, data, state, work, TASK, rng)
        update_groups(model, state, rng)
        update_latent(link, identity, work, rng)
        if model.bends and not data.binary and sweep >= 0:
            for _ in range(2):
                update_link(model, data, state, work, rng)
            link = link_of(model, data, state)
        for c in range(len(now)):
            now[c] = bend(link, work.latent[c])[0]
        if not data.binary and sweep >= 0 and sweep % 2:
            update_wells(model, data, state, work, rng)
        if sweep >= burn and (sweep - burn + 1) % thin == 0:
            row = (sweep - burn) // thin
            for k in range(states.shape[1]):
                states[row, k] = state[k]
            for c in range(len(now)):
                truths[row, c] = now[c]


class Chains:
    """Several chains on one set of results, started from stored states."""

    def __init__(self, model: Model, data: Data, starts: Floats, rng: np.random.Generator) -> None:
        self.model, self.data, self.rng = model, data, rng
        self.states = np.zeros((len(starts), max(model.places[END] + data.plates, starts.shape[1])))
        self.states[:, : starts.shape[1]] = starts
        self._work, self._resumed = [new_work(model, data, state) for state in self.states], False

    def advance(self, burn: int, thin: int, each: int) -> tuple[Floats, Floats]:
        """The next `each` states of every chain, one chain after another, and the measured cells' means."""
        shape = (len(self.states), each)
        states, truths = np.empty((*shape, self.model.places[END])), np.empty((*shape, len(self.data.cells)))
        for k, (state, work) in enumerate(zip(self.states, self._work, strict=True)):
            run_chain(
                self.model, self.data, state, work, self._resumed, burn, thin, states[k], truths[k], self.rng
            )
        self._resumed = True
        return np.concatenate(states), np.concatenate(truths)
