"""An estimate whose confidence ellipsoid holds at all times, however the wells were chosen."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goblin.problem.arrays import Floats
from goblin.problem.covariance import inverse_root
from goblin.strategies.baselines.written import Written

MIXING = 0.1  # u: the precision of the mixing distribution, in wells of each basis cell


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """Least squares in a task's written coordinates, or ridge regression if there is a `ridge` matrix.

    With G the wells' information, s = Σ noise·x and any fixed P ≻ 0, the bound of Abbasi-Yadkori, Pál and
    Szepesvári (2011) is sᵀ(G + P)⁻¹s ≤ σ²·(2·log(1/δ) + log det(G + P) − log det P), at all times.
    """

    written: Written
    counts: Floats
    ridge: Floats | None = None

    @cached_property
    def information(self) -> Floats:
        plain = self.written.information(self.counts)
        return plain if self.ridge is None else plain + self.ridge

    @cached_property
    def root(self) -> Floats:
        return inverse_root(self.information)

    def estimate(self, means: Floats) -> Floats:
        return self.root @ ((self.counts * means) @ self.written.vectors @ self.root)

    def errors(self, directions: Floats) -> Floats:
        """Each direction's standard error for noise of SD 1."""
        factors = directions @ self.root
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", factors, factors)))

    def radius(self, risk: float) -> float:
        """How many standard errors the noise moves any estimate by. A ridge adds a bias to that.

        Without a ridge P = u·I. Once each basis cell has a well, G ⪰ I, so G + P ⪯ (1 + u)·G, and the
        bound holds for least squares at a factor 1 + u, with no need to bound the parameter.
        """
        price = 2 * math.log(1 / risk)
        if self.ridge is not None:
            return math.sqrt(price + _log_det(self.information) - _log_det(self.ridge))
        growth = _log_det(self.information / MIXING + np.eye(len(self.information)))
        return math.sqrt((1 + MIXING) * (price + growth))


def _log_det(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix)[1])
