"""A table of measured values: long, with a row for each, or wide, with items down and across."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.tables.complaints import refuse_if_any
from goblin.tables.ids import match_ids
from goblin.tables.layout import USUAL_NAMES, Layout
from goblin.tables.shapes import long_rows, looks_wide, pooled, wide_rows, without_summaries
from goblin.tables.sheet import Sheet, Source, read_sheet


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
    notes = list(sheet.notes)
    grid = sheet.led_by(places.get("left", 0))
    wide = layout.wide or (places.keys() | named <= {"left"} and looks_wide(grid, layout))
    if wide:
        if not named <= places.keys() & {"left"}:
            _require_columns(sheet, layout, places, named)
            raise GoblinError(f"{sheet.name}: a wide table has one column of ids, and values in the others")
        table, complaints = wide_rows(grid, layout)
        down, across = ("{!r} to {!r}".format(*table[side].iloc[[0, -1]]) for side in ("left", "right"))
        notes.append(
            f"{sheet.name} was read as a wide table, with left items down ({down}) "
            f"and right items across ({across})."
        )
    else:
        _require_columns(sheet, layout, places, {"left", "value", *named, *known})
        table, complaints = long_rows(sheet, layout, places)
    roles = [role for role in ("task", "left", "right") if role in table]
    table, dropped = without_summaries(sheet, table, known, wide)
    notes += dropped
    if (blank := int(table["value"].isna().sum())) > 0:
        notes.append(f"{sheet.name}: entries with no value were left out ({blank:,} of {len(table):,}).")
    table = table[table["value"].notna()].copy()
    for role in roles:
        ids, wrong = match_ids(role, table[role].tolist(), table["row"].tolist(), known.get(role))
        table[role] = pd.Series(ids, index=table.index)
        complaints += wrong
    complaints += pooled(sheet, table, roles, "name it with --right-column or --task-column")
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
