"""Proofs by betting: every epoch's evidence is kept, and any hunch may steer the next."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from goblin.problem.problem import Problem
from goblin.strategies.certified.hunches import Guide, shrunken
from goblin.strategies.certified.prover import Prover
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State

GUIDE = Guide(shrunken, reserve=0.2, hedge=0.5)


@dataclass(frozen=True)
class Certified:
    """Bets on the leader against each rival, in epochs steered by a ridge fit to all results.

    Proven for a linear or bilinear mean and a given noise scale, and valid at every look.
    """

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(partial(Prover, guide=GUIDE), None, problem, rng, state)
