"""LinGapE (Xu, Honda and Sugiyama, 2018)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import linprog

from goblin.design.rounding import round_design
from goblin.problem.arrays import Floats
from goblin.problem.problem import Problem
from goblin.strategies.baselines.ellipsoid import Ellipsoid
from goblin.strategies.baselines.sequential import Sequential, Standing, Stopping
from goblin.strategies.baselines.written import Written
from goblin.strategies.phased.board import Board
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State


@dataclass(frozen=True)
class LinGapE(Stopping):
    """Find the rival that could beat the leader by most, and follow the best design for that difference."""

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(partial(_LinGapE, settings=self), None, problem, rng, state)


def elfving(written: Written, direction: Floats) -> Floats:
    """The design for one direction: it weighs the probes as their combination of least L1 norm does."""
    probes, weights = written.vectors[written.probes].T, np.zeros(len(written.vectors))
    target = direction / np.abs(direction).max()
    parts = linprog(np.ones(2 * probes.shape[1]), A_eq=np.hstack([probes, -probes]), b_eq=target).x
    sizes = np.asarray(parts).reshape(2, -1).sum(axis=0)
    weights[written.probes] = np.where(sizes > 1e-9 * sizes.max(), sizes, 0)
    return np.asarray(weights / weights.sum())


class _LinGapE(Sequential):
    def __init__(self, board: Board, settings: Stopping) -> None:
        super().__init__(board, settings)
        self._designs: dict[tuple[int, int, int], Floats] = {}

    def published_radius(self, task: int, ellipsoid: Ellipsoid) -> float:
        return ellipsoid.radius(self.problem.risk / self.problem.candidates[task].sum() ** 2)

    def step(self, task: int, standing: Standing, ellipsoid: Ellipsoid, wells: int) -> Floats:
        threats = self.reach(task, ellipsoid) * ellipsoid.errors(standing.directions) - standing.leads
        rival = int(self.in_noise_units(threats).argmax())
        if (key := (task, standing.leader, int(standing.rivals[rival]))) not in self._designs:
            self._designs[key] = elfving(ellipsoid.written, standing.directions[rival])
        weights, counts = self._designs[key], ellipsoid.counts
        # The cells whose count is least for their weight rise to one level.
        support = np.flatnonzero(weights)
        order = support[np.argsort(counts[support] / weights[support])]
        level = ((wells + np.cumsum(counts[order])) / np.cumsum(weights[order])).min()
        return round_design(np.maximum(level * weights - counts, 0), wells)
