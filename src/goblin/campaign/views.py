"""The log as tables that people read."""

from typing import Any

import numpy as np
import pandas as pd

from goblin.campaign.log import Log
from goblin.campaign.plates import well_name
from goblin.campaign.records import Added, Amended, Asked, Changed, Listed, Place, Record, Retired, Told
from goblin.campaign.setup import cells_of
from goblin.campaign.status import Status
from goblin.problem.problem import Problem
from goblin.strategies.registry import name_of, restore


def results(problem: Problem, log: Log) -> pd.DataFrame:
    """A row for every well, then for every past result, withdrawn ones included."""
    rows: list[tuple[Any, ...]] = []
    where: list[Place] = []
    for trial, well in log.wells.items():
        plate, outcome = log.plates[well.plate - 1], log.outcomes.get(trial, "pending")
        value, state = (np.nan, outcome) if isinstance(outcome, str) else (outcome, "measured")
        rows.append(
            (
                trial,
                well.plate,
                well_name(well.position, plate.plate_format),
                value,
                state,
                plate.predicted[well.position],
            )
        )
        where.append(well.place)
    for entry, record in enumerate(log.records):
        for place, value in record.past if isinstance(record, Told) else ():
            rows.append((None, None, None, value, "measured" if entry in log.imports else "withdrawn", None))
            where.append(place)
    table = pd.DataFrame(rows, columns=["trial", "plate", "well", "value", "state", "predicted"])
    table = table.astype({"trial": "Int64", "plate": "Int64", "value": float, "predicted": float})
    return pd.concat([table.iloc[:, :3], problem.labels(cells_of(problem, where)), table.iloc[:, 3:]], axis=1)


def history(problem: Problem, log: Log, now: Status) -> pd.DataFrame:
    tasks = [None] if problem.tasks is None else problem.tasks.ids.tolist()
    looks: list[tuple[int | None, int, list[Any]]] = [
        (number, samples, plate.probability)
        for number, (plate, samples) in enumerate(zip(log.plates, log.samples_before, strict=True), 1)
    ]
    looks.append((None, now.samples, [standing.probability for standing in now.standings]))
    rows = [
        (plate, samples, task, chances[k] if k < len(chances) else None)
        for plate, samples, chances in looks
        for k, task in enumerate(tasks)
    ]
    table = pd.DataFrame(rows, columns=["plate", "samples", "task", "probability"]).astype(
        {"plate": "Int64", "probability": float}
    )
    return table.drop(columns="task") if problem.tasks is None else table


def events(problem: Problem, log: Log) -> pd.DataFrame:
    rows, plates, trials = [], 0, 0
    for entry, (record, time) in enumerate(zip(log.records, log.times, strict=True), 1):
        if isinstance(record, Asked):
            plates, trials = plates + 1, trials + len(record.places)
            detail = f"plate {plates}: trials {trials - len(record.places) + 1} to {trials}"
        else:
            detail = _detail(problem, record)
        rows.append((entry, f"{time[:19]}Z", type(record).__name__.lower(), detail))
    return pd.DataFrame(rows, columns=["entry", "time", "event", "detail"])


def told_values(log: Log) -> pd.DataFrame:
    """Every value ever given for a trial, with the entry that gave it, corrected or withdrawn or not."""
    rows: list[tuple[int, int, Any, bool]] = []
    for entry, record in enumerate(log.records):
        given = (
            record.trials
            if isinstance(record, Told)
            else [(record.trial, record.outcome)]
            if isinstance(record, Amended)
            else []
        )
        rows += [(entry + 1, trial, value, log.origins.get(trial) == entry) for trial, value in given]
    return pd.DataFrame(rows, columns=["entry", "trial", "value", "stands"])


def _detail(problem: Problem, record: Record) -> str:
    match record:
        case Added():
            return f"{len(record.ids):,} {record.role} ids: {_some(record.ids)}"
        case Changed():
            at_start = "seed" in record.settings
            return ", ".join(
                f"{name} = {_setting(name, value)}"
                for name, value in record.settings.items()
                if name != "names" and not (value is None and at_start)
            )
        case Listed():
            return (
                f"{len(record.places):,} pairs as {'the only ones' if record.mask == 'both' else record.mask}"
            )
        case Retired():
            items = next(items for items in problem.axes if items.role == record.role)
            return f"{record.role} {_some(items.ids[record.positions].tolist())}"
        case Told():
            return f"{len(record.trials):,} wells and {len(record.past):,} past results" + (
                f" from {record.source}" if record.source else ""
            )
        case Amended():
            return f"trial {record.trial} is now {'pending' if record.outcome is None else record.outcome}"
        case _:
            return f"the import of entry {vars(record)['entry'] + 1}"


def _setting(name: str, value: Any) -> Any:
    if name == "strategy":
        return value.get("own") or name_of(restore(value, None))
    return "not set" if value is None else value


def _some(ids: list[Any]) -> str:
    return ", ".join(map(str, ids[:8])) + (", ..." if len(ids) > 8 else "")
