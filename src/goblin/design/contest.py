"""Designs for one leader against its rivals, each difference with a variance of its own to reach."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goblin.design.contrasts import Comparison, Pairs
from goblin.design.rounding import coarsen
from goblin.design.saddle import Solution, descend
from goblin.design.wells import Plan
from goblin.problem.arms import Arms
from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.observations import Request

RANGE = 1e6  # the most that one allowed variance may exceed another, which keeps the solver well scaled


@dataclass(frozen=True, eq=False)
class Contest:
    """`allowed` has a variance, for noise of SD 1, for each rival. No rival may equal the leader.

    Arms must come whitened. A `direct` design measures only the leader and the rivals themselves.
    """

    arms: Arms
    measurable: Bools
    leader: int
    rivals: Ints
    allowed: Floats
    direct: bool = False
    gap: float = 0.05
    steps: int = 20

    @property
    def weights(self) -> Floats:
        if self._is_direct:
            return np.asarray(self._independent / self._independent.sum())
        return self._solution.weights

    @property
    def total(self) -> float:
        """The wells that meet every variance, before rounding."""
        worst = self._independent.sum() if self._is_direct else self._solution.worst
        return float(coarsen(np.array(worst / self.allowed.min()), 20))

    @property
    def can_be_direct(self) -> bool:
        return bool(self.measurable[self.leader] and self.measurable[self.rivals].all())

    def wells(self, total: float, rng: np.random.Generator) -> Floats:
        """So many whole wells. If a direct design has more rivals than that, a random few are measured."""
        if not self._is_direct:
            return Plan(self._problem, self._solution, np.inf).exactly(total)
        wanted, weights = np.zeros(self.arms.size), self.weights[self.rivals]
        for scale in total * np.geomspace(1, 1e-3, 80):  # the largest that leaves each rival a well
            wanted[self.rivals] = np.maximum(scale * weights, 1.0)
            if wanted.sum() + np.linalg.norm(wanted) <= total:
                break
        spread = float(wanted @ wanted / wanted.sum())  # the leader needs √(Σ count²) = √(spread · the rest)
        own = np.clip(np.round(np.sqrt(spread * (spread / 4 + total)) - spread / 2), 1, max(total // 2, 1))
        shares = Request.from_counts(wanted * max(1.0, total / wanted.sum()) * 2)
        counts = shares.portion(total - own, rng).to_counts(self.arms.size)
        counts[self.leader] = own
        return counts

    @cached_property
    def _relative(self) -> Floats:
        return coarsen(np.minimum(self.allowed / self.allowed.min(), RANGE), 20)

    @property
    def _is_direct(self) -> bool:
        return self.direct or self.arms.is_diagonal

    @cached_property
    def _independent(self) -> Floats:
        """Counts with 1/leader's + 1/rival's = allowed, at the leader's count that costs least."""
        shares = np.geomspace(1e-4, 0.5, 64)  # of the least variance, taken up by the leader's own
        costs = [1 / share + (1 / (self._relative - share)).sum() for share in shares]
        share, counts = shares[np.argmin(costs)], np.zeros(self.arms.size)
        counts[self.rivals], counts[self.leader] = 1 / (self._relative - share), 1 / share
        return counts

    @cached_property
    def _problem(self) -> Comparison:
        places = np.arange(1, len(self.rivals) + 1)
        listed = Pairs(np.zeros_like(places), places, self._relative**-0.5)
        return Comparison(self.arms, self.measurable, np.append(self.leader, self.rivals), listed=listed)

    @cached_property
    def _solution(self) -> Solution:
        return descend(self._problem, self.gap, self.steps)
