"""The noise of one well, and how many of its SDs an interval must span."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from goblin.problem.observations import Tally


@dataclass(frozen=True)
class Noise:
    """An SD and the degrees of freedom behind it: infinite when it was given, 0 when nothing is known."""

    sd: float
    freedom: float = math.inf

    @classmethod
    def from_replicates(cls, tally: Tally) -> "Noise":
        """The pooled SD within cells, which no model of the means can bias."""
        freedom = float(np.maximum(tally.counts - 1, 0).sum())
        return cls(math.sqrt(tally.squares.sum() / freedom) if freedom else math.nan, freedom)

    def multiple(self, risk: float) -> float:
        """How many standard errors an estimate exceeds its mean by with chance at most `risk`.

        Chernoff's bound for sub-Gaussian noise of a given scale; for an estimated scale, Student's
        quantile where that is larger, which needs Gaussian noise.
        """
        chernoff = math.sqrt(2 * math.log(1 / risk))
        return chernoff if self.freedom == math.inf else max(chernoff, -float(stdtrit(self.freedom, risk)))
