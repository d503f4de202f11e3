"""From a user's table of results to a record for the log, or to every reason why not."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from goblin.campaign.log import Log, Outcome, Told
from goblin.problem.errors import GoblinError
from goblin.problem.problem import Problem
from goblin.tables.complaints import refuse_if_any
from goblin.tables.numbers import MAX_VALUE


def read_results(table: pd.DataFrame, problem: Problem, log: Log) -> Told:
    """What the table adds to the log. Rows are counted from 1."""
    _check_columns(table, problem)
    trials: dict[int, Outcome] = {}
    past: list[tuple[int, float]] = []
    complaints = []
    for row, (label, value, ids) in enumerate(_rows(table, problem), 1):
        try:
            outcome = _outcome(value, problem)
            if _is_blank(label):
                if isinstance(outcome, float):
                    past.append((_cell(ids, problem), outcome))
                continue
            trial = _trial(label, ids, problem, log)
            earlier = log.outcomes.get(trial, trials.get(trial))
            if outcome is not None and earlier is None:
                trials[trial] = outcome
            elif outcome is not None and not _same(outcome, earlier):
                raise GoblinError(f"trial {trial} already has the value {earlier!r}, not {value!r}")
        except GoblinError as error:
            complaints.append(f"row {row}: {error}")
    refuse_if_any("no result was stored, because of these rows", complaints)
    return Told(tuple(sorted(trials.items())), tuple(past))


Ids = list[tuple[Any, int]]  # for each of the problem's axes, the id as given and its position or -1


def _rows(table: pd.DataFrame, problem: Problem) -> Iterator[tuple[Any, Any, Ids]]:
    def column(name: str) -> list[Any]:
        return table[name].tolist() if name in table else [None] * len(table)

    sides = [zip(column(i.role), i.locate(column(i.role)).tolist(), strict=True) for i in problem.axes]
    for trial, value, *ids in zip(column("trial"), column("value"), *sides, strict=True):
        yield trial, value, ids


def _check_columns(table: pd.DataFrame, problem: Problem) -> None:
    if not isinstance(table, pd.DataFrame):
        raise GoblinError(f"results must be a DataFrame, not a {type(table).__name__}")
    names, roles = list(table.columns), [items.role for items in problem.axes]
    if repeated := [name for name in ("trial", "value", *roles) if names.count(name) > 1]:
        raise GoblinError(f"the results have more than one column {repeated[0]!r}")
    if "value" not in names or not ("trial" in names or set(roles) <= set(names)):
        raise GoblinError(f"results need the column 'value', and 'trial' or all of {roles}; found {names}")
    for role in ("task", "right"):
        if role in names and role not in roles and table[role].nunique() > 1:
            raise GoblinError(f"the results differ in {role!r}, which this campaign lacks and would pool")


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _same(first: Outcome, second: Outcome | None) -> bool:
    """Equal, but for the last digits that a spreadsheet drops."""
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= 1e-13 * abs(second)
    return first == second


def _outcome(value: Any, problem: Problem) -> Outcome | None:
    if _is_blank(value):
        return None
    if isinstance(value, str) and value.strip().casefold() == "failed":
        return "failed"
    number = _number(value)
    if np.isnan(number):
        raise GoblinError(f"the value {value!r} is not a number, a blank or 'failed'")
    if abs(number) > MAX_VALUE:
        raise GoblinError(f"the value {value!r} is not a finite number within ±{MAX_VALUE:g}")
    if problem.question.transform == "log" and number <= 0:
        raise GoblinError(f"the value {value!r} is not positive, as a log scale needs")
    return number


def _cell(ids: Ids, problem: Problem) -> int:
    cell, unknown = 0, []
    for items, (name, place) in zip(problem.axes, ids, strict=True):
        if place < 0:
            unknown.append(f"no trial and no {items.role} id" if _is_blank(name) else items.unknown(name))
        cell = cell * len(items) + place
    if unknown:
        raise GoblinError("; ".join(unknown))
    return cell


def _trial(label: Any, ids: Ids, problem: Problem, log: Log) -> int:
    number = _number(label)
    if not number.is_integer() or int(number) not in log.wells:
        raise GoblinError(f"trial {label!r} was never asked; a past result needs a blank trial")
    trial = int(number)
    rest = cell = log.wells[trial].cell
    for items, (name, place) in zip(problem.axes[::-1], ids[::-1], strict=True):
        rest, expected = divmod(rest, len(items))
        if place != expected and not _is_blank(name):
            raise GoblinError(f"trial {trial} has {problem.describe(cell)}, not {items.role} {name!r}")
    return trial
