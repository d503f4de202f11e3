"""Even sampling, the baseline that any design should beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from goblin.inference.elimination import Cut
from goblin.inference.least_squares import fit
from goblin.problem.problem import Problem
from goblin.strategies.phased.method import Method, Stage, cut
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State

GROWTH = 0.35


@dataclass(frozen=True)
class Uniform:
    """Measure every pair equally, 35% more each round, and apply RAGE's test to all results so far.

    Proven as RAGE is: the allocation never depends on a task's values, so its rounds may be pooled.
    """

    phased: ClassVar[bool] = True

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(_Uniform, None, problem, rng, state)


class _Uniform(Method):
    proven = True
    needs_scale = False

    def plan(self) -> Stage:
        board = self.board
        each = max(float(np.round(GROWTH * board.asked.counts.max())), 1.0)
        return Stage(np.where(self.problem.measurable & (board.answers < 0)[:, None], each, 0.0))

    def judge(self, task: int) -> Cut:
        asked = self.board.asked
        return cut(
            self.board, task, fit(self.problem.arms, asked.counts[task], asked.means[task]), pooled=True
        )
