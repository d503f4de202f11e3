"""ALBA (Tao, Blanco and Zhou, 2018), with the constants and widths that RAGE's authors ran it with."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
from scipy.linalg import orth

from goblin.design import d_optimal
from goblin.design.rounding import coarsen
from goblin.inference.elimination import Cut
from goblin.inference.least_squares import pooled
from goblin.problem.arrays import Floats, Ints
from goblin.problem.problem import Problem
from goblin.strategies.baselines.parts import draw, stream
from goblin.strategies.baselines.written import Writer
from goblin.strategies.phased.board import Board
from goblin.strategies.phased.method import Method, Stage, require_positive
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State

FLAT = 1e-9  # a length below this share of the longest is rounding error


@dataclass(frozen=True)
class Alba:
    """Draw wells from the G design of the survivors' span, and halve the survivors stage by stage.

    `norm` is S, a bound on the length of the parameter; without it the largest fitted mean stands in.
    A heuristic: the widths have estimates in the place of true means.
    """

    norm: float | None = None
    phased: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_positive(norm=self.norm)

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(partial(_Alba, norm=self.norm), None, problem, rng, state)


class _Alba(Method):
    """Values are in units of the noise SD, and arms within length 1. A round of a stage is one phase."""

    def __init__(self, board: Board, norm: float | None) -> None:
        super().__init__(board)
        self._norm, self._written = norm, Writer(self.problem, "ALBA")
        self._designs: dict[tuple[int, bytes], tuple[Floats, Floats]] = {}
        for name in ("stages", "rounds", "entrants", "bounds"):
            board.memory.setdefault(name, np.zeros(len(board.active)))

    def plan(self) -> Stage:
        board, memory, counts = self.board, self.board.memory, np.zeros(self.board.active.shape)
        stages, rounds, entrants = memory["stages"], memory["rounds"], memory["entrants"]
        for task in board.open_tasks:
            survivors = board.survivors(task)
            while len(survivors) <= self._written[task].dimension // 2 ** stages[task] > 1:
                stages[task], rounds[task] = stages[task] + 1, 0
            if rounds[task] == 0:
                entrants[task] = len(survivors)
            rounds[task] += 1
            memory["bounds"][task] = self._bound(task)
            risk = 36 * self.problem.risk / (math.pi**4 * ((stages[task] + 1) * rounds[task]) ** 2)
            wells = math.ceil(self._effort(task) * math.log(5 * entrants[task] ** 2 / (2 * risk)))
            counts[task] = draw(self._design(task, survivors)[0], wells, stream(board, task))
        return Stage(counts)

    def judge(self, task: int) -> Cut:
        board, vectors, survivors = self.board, self._written[task].vectors, self.board.survivors(task)
        weights, inverse = self._design(task, survivors)
        counts, sd = board.fresh.counts[task], board.noise.sd
        theta = inverse @ ((counts * board.fresh.means[task]) @ vectors) / (counts.sum() * sd)
        leader = int(survivors[(vectors[survivors] @ theta).argmax()])
        differences = vectors[leader] - vectors[survivors]
        lead, solved = differences @ theta, differences @ inverse
        v = np.sqrt(np.maximum(np.einsum("ij,ij->i", solved, differences), 0))
        d, bound, effort = vectors.shape[1], board.memory["bounds"][task], self._effort(task)
        slack = 2.0 ** -(board.memory["rounds"][task] + 1)
        spread = self._written[task].information(weights * (np.abs(vectors @ theta) + slack) ** 2)
        moment = np.maximum(np.einsum("ij,ij->i", solved @ spread, solved), 0)
        lengths = np.linalg.norm(self._given[0][leader] - self._given[0][survivors], axis=1)
        by_bound = bound * (v * math.sqrt(2 / effort) + 2 * (lengths + v * math.sqrt(d)) / (3 * effort))
        by_estimate = np.sqrt(2 * moment / effort) + (2 * (lead + slack) + bound * v * d**0.5) / (3 * effort)
        by_noise = v * math.sqrt(2 * (1 + math.sqrt(3 * d / effort)) / effort)
        width = np.minimum(by_bound, by_estimate) + by_noise
        if counts.sum() < effort:  # a budget cut the round short
            return Cut(survivors, None, math.inf)
        kept = (lead <= width) | (lengths < FLAT)
        settled = (sd * (width - lead)[kept] <= board.margin).all()
        return Cut(survivors[kept], leader if settled else None, sd * float(width[kept].max()))

    def caveat(self) -> str:
        return "ALBA's widths have estimates in the place of true means, so its confidence is not proven."

    @cached_property
    def _given(self) -> tuple[Floats, float]:
        """The arms as given, over the length of the longest; and that length."""
        rows = self.problem.given_arms.vectors(np.arange(self.problem.arms.size))
        longest = float(np.linalg.norm(rows, axis=1).max())
        return rows / longest, longest

    def _bound(self, task: int) -> float:
        if self._norm is None:
            asked = self.board.asked
            means = pooled(self.problem.arms, asked.counts[task], asked.means[task])[0]
            largest = float(np.abs(np.nan_to_num(means)).max())
        else:
            largest = self._norm * self._given[1]
        return float(coarsen(np.array(largest / self.board.noise.sd), 20))

    def _effort(self, task: int) -> float:
        """ℓ, the wells of this round for each unit of log-confidence."""
        bound, rise = self.board.memory["bounds"][task], 1.1 ** self.board.memory["rounds"][task]
        dimension = self._written[task].dimension
        return float(4 * max(4 * bound**2, 3) * (2 + (6 + 4 / rise) * dimension) * (rise / 4) ** 2)

    def _design(self, task: int, survivors: Ints) -> tuple[Floats, Floats]:
        """The G design and its inverse information: on the probes in the survivors' span, if they fill it."""
        if (key := (task, survivors.tobytes())) not in self._designs:
            written = self._written[task]
            vectors, span = written.vectors, orth(written.vectors[survivors].T, FLAT)
            outside = np.linalg.norm(vectors - vectors @ span @ span.T, axis=1)
            probes = written.probes & (outside <= FLAT * np.linalg.norm(vectors, axis=1))
            if not probes.any() or orth(vectors[probes].T, FLAT).shape[1] < span.shape[1]:
                probes, span = written.probes, np.eye(written.dimension)
            weights = d_optimal(vectors @ span, gap=0.01, measurable=probes).weights
            inverse = span @ np.linalg.inv(span.T @ written.information(weights) @ span) @ span.T
            self._designs[key] = weights, inverse
        return self._designs[key]
