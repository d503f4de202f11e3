"""What a report is made from: a summary of the status, and four plain tables."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.problem.question import Question


@dataclass(frozen=True)
class Leader:
    """One task's answer so far: `ids` is (left,) or (left, right)."""

    task: Hashable | None
    ids: tuple[Hashable, ...]
    settled: bool
    probability: float | None = None


@dataclass(frozen=True)
class Summary:
    """Where the search stands. `names` has the user's words for left, right, task and value.

    `leaders` is empty until there are results. `confident` is true only at a confident stop.
    """

    question: Question
    names: Mapping[str, str]
    strategy: str
    seed: int
    advice: str
    confident: bool
    samples: int
    pending: int
    guarantee: str
    assumptions: str
    warnings: tuple[str, ...] = ()
    leaders: tuple[Leader, ...] = ()
    unmeasured: int | None = None
    wells_needed: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """The tables, in the user's ids and units. All have a `task` column or none does.

    Attributes:
        estimates: every candidate: left, [right,] estimate, lower, upper, n, probability.
        best: the same columns for each task's leader, and then its next best candidates.
        results: every well: left, [right,] value, state, predicted.
        history: plate, samples, probability: the leader's chance as each plate was planned, and now.
    """

    summary: Summary
    estimates: pd.DataFrame
    best: pd.DataFrame
    results: pd.DataFrame
    history: pd.DataFrame

    @property
    def sides(self) -> list[str]:
        return [side for side in ("left", "right") if side in self.estimates]

    @property
    def tasks(self) -> list[Hashable]:
        return self.best["task"].drop_duplicates().tolist() if "task" in self.best else []

    @property
    def noun(self) -> str:
        return "pair" if "right" in self.estimates else "item"

    def ids(self, table: pd.DataFrame) -> list[tuple[Hashable, ...]]:
        """The (left,) or (left, right) of each row."""
        return list(zip(*(table[side].tolist() for side in self.sides), strict=True))

    def of(self, task: Hashable) -> "Findings":
        """One task's part, as if it were a screen with no tasks."""
        tasks = self.tasks
        if task not in tasks:
            known = ", ".join(map(repr, tasks[:10])) + (", …" if len(tasks) > 10 else "")
            remedy = f"the tasks are {known}" if tasks else "this campaign has no tasks"
            raise GoblinError(f"there is no task {task!r}: {remedy}")
        leaders = tuple(leader for leader in self.summary.leaders if leader.task == task)
        tables = (self.estimates, self.best, self.results, self.history)
        parts = (table[table["task"].isin([task])].drop(columns="task") for table in tables)
        return Findings(replace(self.summary, leaders=leaders), *parts)
