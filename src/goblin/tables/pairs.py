"""A list of pairs: those that can be run, or those that must not be."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.tables.complaints import refuse_if_any
from goblin.tables.ids import match_ids
from goblin.tables.layout import Layout
from goblin.tables.sheet import Source, read_sheet


def read_pairs(
    source: Source, ids: Mapping[str, Sequence[Any]], layout: Layout
) -> tuple[pd.DataFrame, list[str]]:
    """The columns [task,] left, [right], and notes on what was left out.

    Without a column of tasks, the list holds in every task.
    """
    sheet = read_sheet(source, [name for role in ids for name in layout.names(role)])
    columns, complaints, unused = {}, [], dict(enumerate(sheet.headings))
    for role, known in ids.items():
        if (at := sheet.find(layout.names(role))) is not None:
            cells = list(map(sheet.as_id, sheet.columns[at]))
            columns[role], wrong = match_ids(role, cells, sheet.numbers, pd.Index(known, tupleize_cols=False))
            complaints += wrong
            unused.pop(at, None)
        elif role != "task" or layout.task is not None:
            raise GoblinError(
                f"{sheet.name} has no column {layout.spoken(role)!r}, only {sheet.listing()}; "
                f"name yours with --{role}-column"
            )
    refuse_if_any(f"{sheet.name} cannot be read as a list of pairs", complaints)
    notes = list(sheet.notes)
    if names := ", ".join(map(repr, unused.values())):
        notes.append(f"{sheet.name}: every row counts as listed; these columns were not used: {names}.")
    return pd.DataFrame(columns), notes
