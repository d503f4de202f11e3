"""What an experiment is made of: panels, each of which varies one quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from goblin.simulation.instance import Instance
from goblin.strategies.protocol import Strategy


@dataclass(frozen=True)
class Point:
    """A `long` one takes too many samples, or has too many arms, to choose wells one at a time."""

    value: int
    instance: Instance
    strategies: Mapping[str, str | Strategy]
    long: bool = False


@dataclass(frozen=True)
class Panel:
    """`claims` has, by strategy, the power of the variable in the paper's bound on its samples."""

    name: str
    variable: str
    seeds: int
    points: Sequence[Point]
    claims: Mapping[str, int] = field(default_factory=dict)
