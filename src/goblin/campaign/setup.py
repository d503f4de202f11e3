"""Between the user's items, masks and settings and the records that hold them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from goblin.campaign.records import Added, Changed, Listed, Place, Record, Retired
from goblin.problem.arrays import Bools, Ints
from goblin.problem.errors import GoblinError
from goblin.problem.items import ItemsLike, as_items, as_table
from goblin.problem.problem import Problem
from goblin.problem.question import Question
from goblin.strategies.registry import describe
from goblin.tables.sheet import fold

ROLES = ("task", "left", "right")


@dataclass(frozen=True, eq=False)
class Setup:
    problem: Problem
    settings: dict[str, Any]

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Setup":
        """Raises if the records do not make a problem, so a change is tried here before it is logged."""
        settings: dict[str, Any] = {}
        tables: dict[str, pd.DataFrame] = {}
        masks: list[Listed | Retired] = []
        for record in records:
            if isinstance(record, Changed):
                settings |= record.settings
            elif isinstance(record, Added):
                tables[record.role] = _extended(tables.get(record.role), record)
            elif isinstance(record, Listed | Retired):
                masks.append(record)
        asked = {f.name: settings[f.name] for f in fields(Question) if f.name in settings}
        asked["bounds"] = asked.get("bounds") and tuple(asked["bounds"])
        tasks = tables["task"].index if "task" in tables else None
        problem = Problem.build(tables["left"], tables.get("right"), Question(**asked), tasks)
        return cls(_masked(problem, masks) if masks else problem, settings)


def added(role: str, given: ItemsLike, earlier: Iterable[Record] = ()) -> Added:
    """Descriptors are headed as those of the `earlier` items are, whatever their letter case."""
    table = as_table(role, given)
    known = next((r.columns for r in earlier if isinstance(r, Added) and r.role == role), [])
    spelling = {fold(name): name for name in known}
    table = table.rename(columns=lambda name: name if name in known else spelling.get(fold(name), name))
    ids = [_plain(name) for name in as_items(role, table).ids.tolist()]
    labels = [str(name) for name, kind in table.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
    rows = [[_plain(value) for value in row] for row in table.to_numpy(dtype=object).tolist()]
    return Added(role, ids, [str(name) for name in table.columns], rows, labels)


def changed(settings: dict[str, Any]) -> Changed:
    plain = {name: _plain(value) for name, value in settings.items()}
    if plain.get("bounds") is not None:
        plain["bounds"] = [float(end) for end in plain["bounds"]]
    return Changed(plain | ({"strategy": describe(plain["strategy"])} if "strategy" in plain else {}))


def spoken_names(names: Mapping[str, str] | None) -> dict[str, str]:
    usual = {word: word for word in (*ROLES, "value")}
    if other := set(names or {}) - set(usual):
        raise GoblinError(f"names has {other.pop()!r}, which is not one of {', '.join(usual)}")
    return usual | {word: str(name) for word, name in (names or {}).items()}


def listed(mask: str, table: pd.DataFrame, problem: Problem) -> Listed:
    """A table without a task column holds for every task."""
    name = "the pairs" if mask in ("both", "forbidden") else mask
    cells, by_task = problem.locate_pairs(name, table)
    return Listed(
        mask, [(task if by_task else -1, left, right) for task, left, right in places(problem, cells)]
    )


def positions(problem: Problem, role: str, ids: Any) -> list[int]:
    items = next((items for items in problem.axes if items.role == role), None)
    if items is None:
        raise GoblinError(f"this campaign has no {role} ids")
    names = [ids] if isinstance(ids, str | tuple) or not isinstance(ids, Iterable) else list(ids)
    found = items.locate(names).tolist()
    if unknown := [items.unknown(name) for name, place in zip(names, found, strict=True) if place < 0]:
        raise GoblinError("; ".join(unknown))
    return list(found)


def places(problem: Problem, cells: Ints) -> list[Place]:
    tasks, left, right = (axis.tolist() for axis in np.unravel_index(cells, problem.shape))
    return list(zip(tasks, left, right, strict=True))


def cells_of(problem: Problem, where: Sequence[Place]) -> Ints:
    _, n1, n2 = problem.shape
    return np.asarray(np.array(where, dtype=np.int64).reshape(-1, 3) @ np.array([n1 * n2, n2, 1]))


def leave_out(mask: Bools, role: str, where: list[int]) -> None:
    """Clear those items in a tasks × left × right mask."""
    np.moveaxis(mask, ROLES.index(role), 0)[where] = False


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_id(name: Any) -> Any:
    return tuple(map(_as_id, name)) if isinstance(name, list) else name


def _extended(table: pd.DataFrame | None, record: Added) -> pd.DataFrame:
    index = pd.Index([_as_id(name) for name in record.ids], dtype=object, tupleize_cols=False)
    new = pd.DataFrame(record.rows, index, record.columns)
    if table is not None:
        if sorted(table.columns) != sorted(record.columns):
            raise GoblinError(
                f"new {record.role} items need the descriptors {list(table.columns)}, not {record.columns}"
            )
        labels = [name for name, kind in table.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
        return pd.concat([table, new]).astype(dict.fromkeys(labels, "category"))
    return new.astype(dict.fromkeys(record.categories, "category"))


def _masked(problem: Problem, records: list[Listed | Retired]) -> Problem:
    """The latest list stands; what was retired or forbidden stays so."""
    masks = {name: np.ones(problem.shape, dtype=bool) for name in ("measurable", "candidates", "allowed")}
    for record in records:
        if isinstance(record, Retired):
            leave_out(masks["allowed"], record.role, record.positions)
            continue
        named, (task, left, right) = (
            np.zeros(problem.shape, dtype=bool),
            np.reshape(record.places, (-1, 3)).T.astype(int),
        )
        named[:, left[task < 0], right[task < 0]] = True
        named[task[task >= 0], left[task >= 0], right[task >= 0]] = True
        if record.mask == "forbidden":
            masks["allowed"] &= ~named
        else:
            masks |= dict.fromkeys(
                ("measurable", "candidates") if record.mask == "both" else (record.mask,), named
            )
    measurable, candidates = (
        (masks[name] & masks["allowed"]).reshape(problem.shape[0], -1)
        for name in ("measurable", "candidates")
    )
    return replace(problem, measurable=measurable, candidates=candidates).checked()
