"""Everything that a phased run knows, as plain numbers and arrays."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from goblin.inference.elimination import union_risk
from goblin.inference.noise import Noise
from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.observations import Tally
from goblin.problem.problem import Problem
from goblin.strategies.protocol import State

_TALLIES = ("everything", "asked", "fresh", "latest")


@dataclass(eq=False)
class Board:
    """Phase 0 is the pilot. A phase has one or more stages, each planned when the last is complete."""

    problem: Problem
    seed: int
    active: Bools  # tasks × pairs
    answers: Ints  # -1 until a task is settled
    everything: Tally  # past results included: good for estimates and warnings, but not evidence
    asked: Tally
    fresh: Tally  # this phase's
    latest: Tally  # the last planned stage's
    owed: Floats  # wells of this stage whose results are not in
    wells: Floats  # this stage's rows of (cell, count, mean), when it wants each well
    phase: int = 0
    stage: int = 0
    planned: bool = False
    last_stage: bool = False
    each_well: bool = False
    scale: float = 0.0
    plate: int = 0  # the size that was asked for when this stage was planned, if any
    memory: dict[str, Any] = field(default_factory=dict)  # the method's own

    @classmethod
    def new(cls, problem: Problem, seed: int) -> "Board":
        active, empty = problem.candidates.copy(), Tally.empty(*problem.candidates.shape)
        answers = np.where(active.sum(axis=1) == 1, active.argmax(axis=1), -1)
        return cls(
            problem,
            seed,
            active,
            answers,
            empty,
            empty,
            empty,
            empty,
            np.zeros(active.shape),
            np.zeros((0, 3)),
        )

    @classmethod
    def restore(cls, problem: Problem, state: State) -> "Board":
        values = {name: np.array(v) if np.ndim(v) else np.asarray(v).item() for name, v in state.items()}
        memory = {name[7:]: values.pop(name) for name in list(values) if name.startswith("memory.")}
        tallies = {name: Tally(*values.pop(name)) for name in _TALLIES}
        return cls(problem, memory=memory, **tallies, **values)  # type: ignore[arg-type]

    def state(self) -> State:
        state = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("problem", "memory")}
        for name in _TALLIES:
            state[name] = np.array([state[name].counts, state[name].means, state[name].squares])
        state |= {f"memory.{name}": value for name, value in self.memory.items()}
        return {name: np.array(v) if isinstance(v, np.ndarray) else v for name, v in state.items()}

    @property
    def open_tasks(self) -> list[int]:
        return [int(task) for task in np.flatnonzero(self.answers < 0)]

    def survivors(self, task: int) -> Ints:
        return np.flatnonzero(self.active[task])

    @property
    def noise(self) -> Noise:
        """As given, or from replicates: all of them, or this phase's if those are plenty and spread wider."""
        if self.problem.question.noise is not None:
            return Noise(float(self.problem.question.noise))
        overall, lately = Noise.from_replicates(self.asked), Noise.from_replicates(self.fresh)
        return lately if lately.freedom >= 30 and lately.sd > overall.sd else overall

    @property
    def margin(self) -> float:
        """The tolerance, or the least difference that floating point can show if that is larger."""
        return max(self.problem.question.margin, 1e-12 * float(np.abs(self.fresh.means).max()))

    @property
    def width(self) -> float:
        """The half-width that this phase aims at. One of the tolerance's size settles any task."""
        halved, margin = self.scale * 2.0**-self.phase, self.problem.question.margin
        return max(halved, margin) if 2 * halved > margin else halved

    def multiple(self, task: int, pooled: bool = False) -> float:
        """The half-width of this phase's intervals, in standard errors.

        Fresh wells need a union bound over the survivors alone; wells `pooled` with those that chose the
        survivors need one over all candidates.
        """
        candidates = int((self.problem.candidates if pooled else self.active)[task].sum())
        return self.noise.multiple(union_risk(self.problem.risk, candidates, self.phase))

    def allowed(self, task: int) -> float:
        """The variance, for noise of SD 1, at which a difference has this phase's width."""
        return (self.width / (self.multiple(task) * self.noise.sd)) ** 2
