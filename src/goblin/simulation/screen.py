"""A finished screen as the laboratory."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.problem.items import ItemsLike, as_items
from goblin.problem.problem import Problem
from goblin.problem.question import Question
from goblin.simulation.instance import Scenario
from goblin.simulation.laboratory import Gaussian
from goblin.tables.items import read_items
from goblin.tables.layout import Layout
from goblin.tables.outcomes import read_outcomes
from goblin.tables.sheet import Source


@dataclass(frozen=True, eq=False)
class Screen:
    """The truth is each cell's mean, standardised to SD 1 within its task; a well adds Gaussian noise.

    So noise, tolerance and regret are in SDs of the cells. A cell with no value in the table can be
    neither measured nor chosen. `notes` say what the reader assumed or left out.
    """

    name: str
    scenario: Scenario
    notes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        outcomes: Source,
        left: Source | ItemsLike | None = None,
        right: Source | ItemsLike | None = None,
        *,
        noise: float = 0.2,
        tolerance: float = 0.2,
        task: Hashable | None = None,
        goal: Literal["max", "min"] = "max",
        layout: Layout | None = None,
    ) -> "Screen":
        question = Question(tolerance, noise=noise, goal=goal)
        layout = layout or Layout()
        sides = {"left": left, "right": right}
        given = {role: read_items(side, role, layout) for role, side in sides.items() if side is not None}
        found = read_outcomes(outcomes, layout, {role: items.index for role, items in given.items()})
        table = found.table if task is None else _one_task(found.table, task)
        items = {role: _present(table[role], given.get(role)) for role in sides if role in table}
        tasks = _present(table["task"], None).index if "task" in table else None
        cells = table.drop(columns="value")
        problem = Problem.build(items["left"], items.get("right"), question, tasks, cells, cells)

        means = table["value"].groupby(problem.locate(table)[0]).mean()
        truth = np.zeros(problem.measurable.shape)
        truth.flat[means.index.to_numpy()] = question.to_working(means.to_numpy(dtype=float))
        for row, known in zip(truth, problem.measurable, strict=True):
            row[known] = (row[known] - row[known].mean()) / (row[known].std() if np.ptp(row[known]) else 1)
        name = found.name if task is None else f"{found.name} ({task})"
        return cls(name, Scenario(problem, truth, Gaussian(noise)), found.notes)

    def draw(self, rng: np.random.Generator) -> Scenario:
        return self.scenario


def _one_task(table: pd.DataFrame, task: Hashable) -> pd.DataFrame:
    if "task" not in table:
        raise GoblinError(f"the outcomes have no task column, so there is no task {task!r}")
    chosen = table["task"].astype(str) == str(task)
    if not chosen.any():
        tasks = as_items("task", table["task"].unique().tolist())
        raise GoblinError(f"{tasks.unknown(task)}; the first tasks are {tasks.ids[:12].tolist()}")
    return table[chosen].drop(columns="task")


def _present(ids: "pd.Series[str]", items: pd.DataFrame | None) -> pd.DataFrame:
    """The items that have outcomes, in an order that does not depend on that of the outcomes."""
    if items is None:
        return pd.DataFrame(index=pd.Index(sorted(ids.unique().tolist(), key=str), tupleize_cols=False))
    return items[items.index.isin(ids)]
