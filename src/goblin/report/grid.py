"""Estimates laid out as a grid of bounded size, with the best rows and columns first."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from goblin.problem.arrays import Bools, Floats, Ints
from goblin.report.findings import Findings
from goblin.report.spelling import labels

MAX_ROWS, MAX_COLUMNS, MAX_SHARED = 300, 40, 30
PAIR_LETTERS = 56


@dataclass(frozen=True)
class Side:
    """The labels of the rows or columns that are drawn, out of `total`."""

    name: str
    labels: list[str]
    total: int


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows × columns tables. A cell that is not a candidate is NaN and unmarked."""

    rows: Side
    columns: Side
    values: Floats
    candidate: Bools
    measured: Bools
    leader: Bools


def pairs(findings: Findings) -> Grid:
    """One task's grid, with its longer side down the page."""
    table, summary = findings.estimates, findings.summary
    merit = table["estimate"].to_numpy(float) * (1 if summary.question.goal == "max" else -1)
    leads = np.ones(len(table), bool)
    for side in findings.sides:
        leads &= table[side].isin([findings.best[side].iloc[0]]).to_numpy()
    merit = np.where(leads, np.inf, np.nan_to_num(merit, nan=-np.finfo(float).max))
    ranked = [(summary.names[side], *_rank(table[side], merit)) for side in findings.sides]
    if len(ranked) == 1:
        ranked.append(("", np.zeros(len(table), np.int64), [""]))
    (down, row, rows), (across, column, columns) = sorted(ranked, key=lambda side: -len(side[2]))
    return _fill(
        table,
        Side(down, labels(rows[:MAX_ROWS], 32), len(rows)),
        Side(across, labels(columns[:MAX_COLUMNS], 24), len(columns)),
        row,
        column,
        leads,
    )


def across_tasks(findings: Findings) -> Grid:
    """The pairs that lead or come close in some task, against the tasks."""
    table, names, tasks = findings.estimates, findings.summary.names, findings.tasks
    best = findings.best[findings.best["task"].isin(tasks[:MAX_COLUMNS])]
    places = best.groupby("task", sort=False).cumcount().to_numpy()
    leaders = findings.ids(best[places == 0])
    chosen = list(dict.fromkeys(findings.ids(best.iloc[np.argsort(places, kind="stable")])))
    chosen = chosen[: max(MAX_SHARED, len(set(leaders)))]
    table = table[table["task"].isin(tasks[:MAX_COLUMNS])]
    for side, ids in zip(findings.sides, zip(*chosen, strict=True), strict=True):
        table = table[table[side].isin(ids)]
    row_of = {ids: row for row, ids in enumerate(chosen)}
    column_of = {task: column for column, task in enumerate(tasks)}
    row = np.array([row_of.get(ids, len(chosen)) for ids in findings.ids(table)])
    column = np.array([column_of[task] for task in table["task"].tolist()])
    return _fill(
        table,
        Side(" × ".join(names[side] for side in findings.sides), pair_labels(chosen), len(chosen)),
        Side(names["task"], labels(tasks[:MAX_COLUMNS], 24), len(tasks)),
        row,
        column,
        row == np.array([row_of[ids] for ids in leaders])[column],
    )


def pair_labels(ids: list[tuple[Hashable, ...]]) -> list[str]:
    """A side with short ids leaves its room to the other."""
    columns = list(zip(*ids, strict=True))
    needs = [min(max(len(str(name)) for name in side), PAIR_LETTERS // 2) for side in columns]
    sides = [
        labels(side, PAIR_LETTERS - sum(needs) + need) for side, need in zip(columns, needs, strict=True)
    ]
    return [" × ".join(pair) for pair in zip(*sides, strict=True)]


def _rank(ids: "pd.Series[str]", merit: Floats) -> tuple[Ints, list[Hashable]]:
    """Each row's place, and the distinct ids in order of their best cell."""
    codes, distinct = pd.factorize(ids)
    top = np.full(len(distinct), -np.inf)
    np.maximum.at(top, codes, merit)
    order = np.argsort(-top, kind="stable")
    return np.argsort(order)[codes], list(distinct[order].tolist())


def _fill(table: pd.DataFrame, rows: Side, columns: Side, row: Ints, column: Ints, leads: Bools) -> Grid:
    shape = len(rows.labels), len(columns.labels)
    shown = (row < shape[0]) & (column < shape[1])
    cells = row[shown], column[shown]
    values, (candidate, measured, leader) = np.full(shape, np.nan), np.zeros((3, *shape), bool)
    values[cells] = table["estimate"].to_numpy(float)[shown]
    candidate[cells], measured[cells], leader[cells] = True, table["n"].to_numpy()[shown] > 0, leads[shown]
    return Grid(rows, columns, np.where(np.isfinite(values), values, np.nan), candidate, measured, leader)
