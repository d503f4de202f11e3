"""GOBLIN (Mukherjee, Xie, Hanna and Nowak, 2023): Algorithm 1 for one task, Algorithm 2 for many."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

import numpy as np

from goblin.problem.errors import GoblinError
from goblin.problem.problem import Problem
from goblin.strategies.goblin.paper import PaperConstants, PaperGoblin
from goblin.strategies.goblin.practical import PracticalGoblin
from goblin.strategies.phased.method import Phased, require_positive, require_sizes
from goblin.strategies.phased.run import PhasedRun
from goblin.strategies.protocol import Run, State


@dataclass(frozen=True)
class Goblin(Phased):
    """Estimate Θ's subspaces, then eliminate with a ridge that discounts what lies outside them.

    `rank` is that of each task's Θ, and `latent` the sizes (k1, k2) of the spaces that tasks share; both
    are picked from the results when absent. Either setting of `constants` is a heuristic.

    The rest matter only with `constants="paper"`: `norm_bound` is S (default: the scale),
    `least_singular_value` is S_r (default: S/√rank), `ridge` is λ and `score_constant` is C.
    """

    rank: int | None = None
    latent: tuple[int, int] | None = None
    constants: Literal["practical", "paper"] = "practical"
    _: KW_ONLY
    norm_bound: float | None = None
    least_singular_value: float | None = None
    ridge: float = 1.0
    score_constant: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_sizes(self.rank, self.latent)
        require_positive(**vars(self._printed))
        if self.constants not in ("practical", "paper"):
            raise GoblinError(f"constants must be 'practical' or 'paper', not {self.constants!r}")
        if self.rank and self.latent and self.rank > min(self.latent):
            raise GoblinError(f"rank {self.rank} cannot exceed the latent sizes {self.latent}")

    @property
    def _printed(self) -> PaperConstants:
        return PaperConstants(self.norm_bound, self.least_singular_value, self.ridge, self.score_constant)

    def start(self, problem: Problem, rng: np.random.Generator, state: State | None = None) -> Run:
        d1, d2 = problem.arms.dims
        rank = self.rank and min(self.rank, d1, d2)
        latent = None if self.latent is None else (min(self.latent[0], d1), min(self.latent[1], d2))
        if self.constants == "paper":
            printed = partial(PaperGoblin, rank=rank, latent=latent, constants=self._printed)
            return PhasedRun(printed, self.scale, problem, rng, state)
        return PhasedRun(partial(PracticalGoblin, rank=rank, latent=latent), self.scale, problem, rng, state)
