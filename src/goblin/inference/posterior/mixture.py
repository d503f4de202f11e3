"""The residual's mixture components."""

from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.model import CENTRES, FAILURE, FALL, FALL_SPREAD, SPREADS


@compiled
def component(kind: int, scale: float) -> tuple[float, float]:
    """The mean and variance of a residual of this kind."""
    if kind == FAILURE:
        return FALL, scale * scale + FALL_SPREAD**2
    return CENTRES[kind] * scale, (SPREADS[kind] * scale) ** 2
