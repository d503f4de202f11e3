"""The static allocations of Soare, Lazaric and Munos (2014): one design, and all results pooled."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from goblin.design import d_optimal
from goblin.design.allocation import compare
from goblin.inference.elimination import Cut
from goblin.inference.least_squares import Fit, fit
from goblin.problem.arrays import Floats
from goblin.problem.errors import GoblinError
from goblin.problem.problem import Problem
from goblin.strategies.baselines.parts import draw, stream
from goblin.strategies.phased.board import Board
from goblin.strategies.phased.method import Method, Stage, cut
from goblin.strategies.phased.pilot import pilot_wells
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State


@dataclass(frozen=True)
class Static:
    """Draw wells from the G design, or from the XY design for all differences of the candidates.

    Proven as RAGE is: the allocation never depends on a task's values, so its rounds may be pooled.
    """

    design: Literal["g", "xy"] = "xy"
    phased: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.design not in ("g", "xy"):
            raise GoblinError(f"design must be 'g' or 'xy', not {self.design!r}")

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(partial(_Static, criterion=self.design), None, problem, rng, state)


class FixedDesign(Method):
    """A pilot's wells, then rounds of independent draws that multiply the wells so far by `growth`."""

    proven = True
    needs_scale = False
    growth: ClassVar[float]

    @abstractmethod
    def weights(self, task: int) -> Floats: ...

    def plan(self) -> Stage:
        board, counts = self.board, np.zeros(self.board.active.shape)
        if board.phase == 1:
            return Stage(pilot_wells(board, stream(board, 0)))
        for task in board.open_tasks:
            wells = math.ceil((self.growth - 1) * max(board.asked.counts[task].sum(), 1))
            counts[task] = draw(self.weights(task), wells, stream(board, task))
        return Stage(counts)

    def pooled_fit(self, task: int) -> Fit:
        return fit(self.problem.arms, self.board.asked.counts[task], self.board.asked.means[task])


class _Static(FixedDesign):
    growth = 1.35**2

    def __init__(self, board: Board, criterion: str) -> None:
        super().__init__(board)
        self._criterion, self._solved = criterion, dict[bytes, Floats]()

    def weights(self, task: int) -> Floats:
        arms, measurable = self.problem.arms, self.problem.measurable[task]
        candidates = self.problem.candidates[task]
        if (key := measurable.tobytes() + candidates.tobytes()) not in self._solved:
            if self._criterion == "g":
                self._solved[key] = d_optimal(arms, gap=0.01, measurable=measurable).weights
            else:
                self._solved[key] = compare(arms, measurable, np.flatnonzero(candidates)).weights
        return self._solved[key]

    def judge(self, task: int) -> Cut:
        return cut(self.board, task, self.pooled_fit(task), pooled=True)
