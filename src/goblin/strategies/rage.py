"""RAGE (Fiez, Jain, Jamieson and Ratliff, 2019)."""

from dataclasses import dataclass

import numpy as np

from goblin.problem.problem import Problem
from goblin.strategies.phased.method import Method, Phased, Stage, compare_survivors
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State


@dataclass(frozen=True)
class Rage(Phased):
    """Each phase runs the XY design for the survivors and drops those that its own wells show to be beaten.

    Proven for a linear or bilinear mean and a given noise scale. The schedule and union bound are the
    authors'. A phase is as short as its rounded design allows, without their factor 1.1 and their floor
    of 20 wells a support point; the proof survives, since widths come from the wells actually run.
    """

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(_Rage, self.scale, problem, rng, state)


class _Rage(Method):
    proven = True

    def plan(self) -> Stage:
        return Stage(compare_survivors(self.board, self.problem.arms))
