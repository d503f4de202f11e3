"""What a simulation needs to know about a problem whose truth is known."""

from dataclasses import MISSING, dataclass, fields
from typing import Any, Protocol, runtime_checkable

import numpy as np

from goblin.problem.arrays import Floats
from goblin.problem.problem import Problem
from goblin.simulation.laboratory import Laboratory


@dataclass(frozen=True, eq=False)
class Scenario:
    """`truth` is the tasks × pairs table of true means, on the working scale.

    With `either_model`, a strategy whose `flexible` attribute is true is not told that the model is exact.
    """

    problem: Problem
    truth: Floats
    laboratory: Laboratory
    either_model: bool = False


@runtime_checkable
class Instance(Protocol):
    """A frozen recipe for scenarios. Results are labelled with its `name` if it has one."""

    def draw(self, rng: np.random.Generator) -> Scenario: ...


def instance_name(instance: Any) -> str:
    """Its own name, or else its class with the settings that are not defaults."""
    if hasattr(instance, "name"):
        return str(instance.name)
    settings = [
        f"{'' if field.default is MISSING else field.name + '='}{value}"
        for field in (fields(instance) if hasattr(instance, "__dataclass_fields__") else ())
        if isinstance(value := getattr(instance, field.name), int | float | str) and value != field.default
    ]
    return f"{type(instance).__name__}({', '.join(settings)})"


def unit_vectors(rng: np.random.Generator, count: int, dimension: int) -> Floats:
    """Rows uniform on the unit sphere."""
    rows = rng.standard_normal((count, dimension))
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
