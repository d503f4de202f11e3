"""Scoring the leaders on fresh draws, since choosing one on the same draws flatters it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from goblin.inference.posterior.tables import Draws
from goblin.problem.arrays import Bools, Floats, Ints
from goblin.strategies.posterior.survey import blocks

SCORING = 45  # fresh draws, times the risk allowed
DISSENT = 2.5  # times the risk allowed: the most that any one chain may see


@dataclass(frozen=True, eq=False)
class Score:
    """Each task's risk; whether it is low enough beyond Monte Carlo error; whether all chains concur."""

    risks: Floats
    low: Bools
    agreed: Bools


def score(
    more: Callable[[], Draws], candidates: Bools, leaders: Ints, margin: float, allowed: Floats
) -> Score:
    """Draw until the risks are known well enough, or one is plainly too high."""
    batches, count = [], 0
    while count < SCORING / allowed.min():
        draws = more()
        count += len(draws)
        batches.append(
            [_misses(draws, task, mask, leaders[task], margin) for task, mask in enumerate(candidates)]
        )
        if (np.mean(batches, axis=(0, 2)) > 1.5 * allowed + 10 / count).any():
            break
    misses = np.array(batches).swapaxes(0, 1)  # task × batch × chain
    risks, by_chain = misses.mean(axis=(1, 2)), misses.mean(axis=1)
    errors = np.maximum(
        misses.std(axis=(1, 2)) / math.sqrt(misses[0].size - 1),
        by_chain.std(axis=1) / math.sqrt(by_chain.shape[1] - 1),
    )
    return Score(risks, risks + errors + 1 / count <= allowed, by_chain.max(axis=1) <= DISSENT * allowed)


def _misses(draws: Draws, task: int, candidates: Bools, leader: int, margin: float) -> Floats:
    """How often each chain finds the leader wrong."""
    top = np.max(
        [draws.table(task, block).max(axis=0) for block in blocks(np.flatnonzero(candidates))], axis=0
    )
    missed = draws.table(task, np.array([leader]))[0] < top - margin
    return np.asarray(missed.reshape(draws.chains, -1).mean(axis=1))
