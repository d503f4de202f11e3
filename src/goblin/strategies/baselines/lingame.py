"""LinGame (Degenne, Ménard, Shang and Valko, 2020), with one learner and no optimism."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from goblin.problem.arrays import Floats
from goblin.problem.problem import Problem
from goblin.strategies.baselines.ellipsoid import Ellipsoid
from goblin.strategies.baselines.sequential import Sequential, Standing, Stopping
from goblin.strategies.baselines.written import Written
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State

FIRST_REGRET = 0.01
ROUNDS = 100  # of the game in one step, at most; otherwise there is one for each well


@dataclass(frozen=True)
class LinGame(Stopping):
    """AdaHedge proposes a design, nature answers with the closest means that have another best, and so on."""

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        return PhasedRun(partial(_LinGame, settings=self), None, problem, rng, state)


def divergences(written: Written, weights: Floats, directions: Floats, leads: Floats) -> Floats:
    """What a well of each cell tells against the alternative that is closest under these weights."""
    information = written.information(weights) + 1e-9 * np.eye(written.dimension)
    solved = np.linalg.solve(information, directions.T).T
    variances = np.einsum("ij,ij->i", solved, directions)
    rival = int((leads**2 / variances).argmin())
    return np.asarray((written.vectors @ solved[rival] * (leads[rival] / variances[rival])) ** 2 / 2)


def hedge(totals: Floats, regret: float) -> tuple[Floats, float]:
    """AdaHedge's log-weights for these total gains, and its learning rate."""
    rate = math.log(max(len(totals), 2)) / regret
    return rate * totals - _log_sum_exp(rate * totals), rate


def _log_sum_exp(values: Floats) -> float:
    top = float(values.max())
    return top + math.log(np.exp(values - top).sum())


class _LinGame(Sequential):
    def step(self, task: int, standing: Standing, ellipsoid: Ellipsoid, wells: int) -> Floats:
        memory, probes = self.board.memory, ellipsoid.written.probes
        totals = memory.setdefault("gains", np.zeros(self.board.active.shape))[task]
        regrets = memory.setdefault("regrets", np.full(len(self.board.active), FIRST_REGRET))
        leads, rounds = self.in_noise_units(standing.leads), min(wells, ROUNDS)
        weights, played = np.zeros((2, len(probes)))
        for _ in range(rounds):
            logs, rate = hedge(totals[probes], regrets[task])
            weights[probes] = np.exp(logs)
            gains = divergences(ellipsoid.written, weights, standing.directions, leads)[probes]
            regrets[task] += max(_log_sum_exp(logs + rate * gains) / rate - weights[probes] @ gains, 0)
            totals[probes] += gains
            played += weights
        return self.track(task, played / rounds, wells)
