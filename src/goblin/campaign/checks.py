"""Checks on the counts that users pass: plate sizes, seeds and the like."""

import math
import operator
from numbers import Real

from goblin.problem.errors import GoblinError


def whole(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and least <= float(value) < math.inf
        and value % 1 == 0
    ):
        return operator.index(math.floor(value))
    raise GoblinError(f"{name} must be a whole number, {least} or more, not {value!r}")
