"""What every design routine returns."""

from dataclasses import dataclass

from goblin.problem.arrays import Floats


@dataclass(frozen=True, eq=False)
class Design:
    """A share of the samples for each arm, the criterion's value there, and a certificate.

    The optimum lies within a factor 1 + `gap` of `value`. The gap comes from a dual bound, so it
    holds even when it is wider than the one asked for.
    """

    weights: Floats
    value: float
    gap: float


def relative_gap(upper: float, lower: float) -> float:
    """How far apart two bounds on an optimum are, as a share of the lower."""
    if upper <= lower:
        return 0.0
    return float(upper / lower - 1) if lower > 0 else float("inf")
