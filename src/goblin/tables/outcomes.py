"""A table of measured values: long, with a row for each, or wide, with items down and across."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.tables.complaints import refuse_if_any
from goblin.tables.ids import match_ids
from goblin.tables.items import REMARKS
from goblin.tables.layout import USUAL_NAMES, Layout
from goblin.tables.numbers import decimal_mark, is_missing, is_number, read_numbers
from goblin.tables.sheet import Sheet, Source, fold, read_sheet

BOOKKEEPING = REMARKS | {"", "unnamed: 0", "trial", "well", "plate", "rep", "replicate", "run", "date"}
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`table` has the columns [task,] left, [right,] value. `notes` say what was assumed or left out."""

    name: str
    table: pd.DataFrame
    notes: tuple[str, ...]


def read_outcomes(
    source: Source, layout: Layout | None = None, known: Mapping[str, "pd.Index[Any]"] | None = None
) -> Outcomes:
    """`known` holds the ids that a side may have; those in the table are matched to them."""
    layout, known = layout or Layout(), known or {}
    sheet = read_sheet(source, [name for role in USUAL_NAMES for name in layout.names(role)], layout.sheet)
    places = {role: at for role in USUAL_NAMES if (at := sheet.find(layout.names(role))) is not None}
    named = {role for role in USUAL_NAMES if getattr(layout, role) is not None}
    notes = []
    wide = layout.wide or (places.keys() | named <= {"left"} and _looks_wide(sheet, layout))
    if wide:
        if places.get("left", 0) != 0 or not named <= places.keys() & {"left"}:
            _require_columns(sheet, layout, places, named)
            raise GoblinError(
                f"{sheet.name}: a wide table has its ids in the first column, and only values after"
            )
        table, complaints = _wide(sheet, layout)
        notes.append(
            f"{sheet.name} was read as a wide table, with left items down its first column and right "
            f"items across, from {table['right'].iloc[0]!r} to {table['right'].iloc[-1]!r}."
        )
    else:
        _require_columns(sheet, layout, places, {"left", "value", *named, *known})
        table, complaints = _long(sheet, layout, places)
    roles = [role for role in ("task", "left", "right") if role in table]
    # In a long table of pairs, a row that names its other ids is a result: "mean" can be an item.
    suspect = (table[roles] == "").any(axis=1) | (wide or len(roles) == 1)
    for role in roles:
        labels = [name for name in table.loc[suspect, role].unique() if fold(name) in SUMMARIES]
        for name in (name for name in labels if name not in known.get(role, ())):
            notes.append(f"{sheet.name}: {name!r} was left out, as a summary and not an item.")
            kept = ~suspect | (table[role] != name)
            table, suspect = table[kept], suspect[kept]
    if (blank := int(table["value"].isna().sum())) > 0:
        notes.append(f"{sheet.name}: entries with no value were left out ({blank:,} of {len(table):,}).")
    table = table[table["value"].notna()].copy()
    for role in roles:
        ids, wrong = match_ids(role, table[role].tolist(), table["row"].tolist(), known.get(role))
        table[role] = pd.Series(ids, index=table.index)
        complaints += wrong
    complaints += _pooled(sheet, table, roles)
    refuse_if_any(f"{sheet.name} cannot be read as outcomes", complaints)
    if table.empty:
        raise GoblinError(f"{sheet.name} holds no values")
    return Outcomes(sheet.name, table[[*roles, "value"]].reset_index(drop=True), tuple(notes))


def _require_columns(sheet: Sheet, layout: Layout, places: dict[str, int], needed: set[str]) -> None:
    if lacking := [role for role in USUAL_NAMES if role in needed and role not in places]:
        raise GoblinError(
            f"{sheet.name} has no column {' or '.join(repr(layout.names(role)[0]) for role in lacking)}. "
            "Each row must name what was tested (left, and right for pairs) and give its value. "
            f"The columns are {sheet.listing()}. Name yours with --left-column, --right-column and "
            "--value-column, or pass --wide if items run down and across."
        )
    if len(set(places.values())) < len(places):
        raise GoblinError(f"{sheet.name}: one column cannot have two of the roles {list(places)}")


def _long(sheet: Sheet, layout: Layout, places: dict[str, int]) -> tuple[pd.DataFrame, list[str]]:
    """The roles' columns and `row`, then each column that may hold a condition, under its position."""
    mark = decimal_mark(sheet, [places["value"]], layout.decimal)
    (values,), complaints = read_numbers(sheet, [places["value"]], mark)
    columns: dict[str | int, list[Any]] = {"row": sheet.numbers, "value": values}
    columns |= {
        role: list(map(sheet.as_id, sheet.columns[at])) for role, at in places.items() if role != "value"
    }
    harmless = BOOKKEEPING | set(map(fold, layout.ignore))
    for at, heading in enumerate(sheet.headings):
        if at not in places.values() and fold(heading) not in harmless:
            columns[at] = list(map(fold, sheet.columns[at]))
    return pd.DataFrame(columns), complaints


def _pooled(sheet: Sheet, table: pd.DataFrame, roles: list[str]) -> list[str]:
    """Rows of one cell are averaged as replicates, so no other column may tell them apart."""
    complaints = []
    labels: list[Any] = list(table.columns)
    for at in (label for label in labels if isinstance(label, int)):
        wanted: list[Any] = ["row", at]
        first = table.groupby(roles, sort=False)[wanted].transform("first")
        if (differs := table[at] != first[at]).any():
            row = table.index[differs].tolist()[0]
            complaints.append(
                f"rows {first['row'][row]} and {table['row'][row]} have the same ids but differ in column "
                f"{sheet.headings[at]!r} ({first[at][row]!r}, {table[at][row]!r}); name it with "
                "--right-column or --task-column, or pass --ignore-column to average over it"
            )
    return complaints


def _across(sheet: Sheet, layout: Layout) -> list[int]:
    skipped = REMARKS | set(map(fold, layout.ignore))
    return [at for at, heading in enumerate(sheet.headings) if at > 0 and fold(heading) not in skipped]


def _looks_wide(sheet: Sheet, layout: Layout) -> bool:
    """Distinct ids down the first column, and numbers in two or more others, under names."""
    across, down = _across(sheet, layout), sheet.columns[0]
    if len(across) < 2 or len(set(map(str, down))) < len(down):
        return False
    if sheet.headings[0] != "" and not sheet.typed and all(is_number(sheet.headings[at]) for at in across):
        return False  # as likely a first row of values with no headings above it
    filled = ([cell for cell in sheet.columns[at][:200] if not is_missing(cell)] for at in across)
    return all(2 * sum(map(is_number, cells)) >= len(cells) for cells in filled)


def _wide(sheet: Sheet, layout: Layout) -> tuple[pd.DataFrame, list[str]]:
    across = _across(sheet, layout)
    if not across:
        raise GoblinError(f"{sheet.name} has no columns of values, only {sheet.listing()}")
    values, complaints = read_numbers(sheet, across, decimal_mark(sheet, across, layout.decimal))
    rights = [sheet.as_id(sheet.headings[at]) for at in across]
    if not layout.wide:  # said to be wide, they are replicates
        complaints += [f"{n} columns are headed {name!r}" for name, n in Counter(rights).items() if n > 1]
    columns = {
        "row": sheet.numbers * len(across),
        "left": list(map(sheet.as_id, sheet.columns[0])) * len(across),
        "right": [name for name in rights for _ in sheet.numbers],
        "value": [value for column in values for value in column],
    }
    return pd.DataFrame(columns), complaints
