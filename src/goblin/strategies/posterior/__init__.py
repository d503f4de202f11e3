"""The default strategy: one Bayesian model learns from every well and steers the next plate."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from goblin.problem.problem import Problem
from goblin.strategies.protocol import Run, State


@dataclass(frozen=True)
class Posterior:
    """Stops when the leader is within the tolerance of the best in enough of the posterior.

    The guarantee is model-based. A lone hit that no row, column or feature predicts is found only by
    measuring it: `measure_all` measures every candidate once before stopping.
    """

    _: KW_ONLY
    measure_all: bool = False
    flexible: ClassVar[bool] = True
    single_wells: ClassVar[bool] = True

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        from goblin.strategies.posterior.run import PosteriorRun  # numba is slow to import

        return PosteriorRun(problem, self.measure_all, rng, state)
