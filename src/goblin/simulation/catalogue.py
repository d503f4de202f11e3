"""Instances by the names that the command line gives them."""

from dataclasses import fields
from typing import Any

from goblin.problem.errors import GoblinError
from goblin.simulation.instance import Instance
from goblin.simulation.linear import RageBenchmark, RageManyArms, RageSphere, RageTransductive
from goblin.simulation.sphere import Sphere

_KINDS: dict[str, tuple[Any, dict[str, float]]] = {
    "sphere": (Sphere, {"dimension": 6, "rank": 1}),
    "rage-benchmark": (RageBenchmark, {"dimension": 5, "angle": 0.1}),
    "rage-sphere": (RageSphere, {"arms": 250}),
    "rage-many-arms": (RageManyArms, {"arms": 1000}),
    "rage-transductive": (RageTransductive, {"dimension": 20}),
}


def named_instance(name: str, **settings: float | None) -> Instance:
    """A setting of None takes a default that is quick to run."""
    kind, defaults = _KINDS[name]
    given = {key: value for key, value in settings.items() if value is not None}
    known = sorted(field.name for field in fields(kind))
    if unknown := sorted(given.keys() - known):
        raise GoblinError(f"{name} has no {unknown[0]}; its settings are {', '.join(known)}")
    instance: Instance = kind(**defaults | given)
    return instance
