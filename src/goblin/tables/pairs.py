"""A list of pairs: those that can be run, or those that must not be."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.tables.complaints import refuse_if_any
from goblin.tables.ids import match_ids
from goblin.tables.layout import Layout
from goblin.tables.sheet import Source, read_sheet


def read_pairs(source: Source, ids: Mapping[str, Sequence[Any]], layout: Layout) -> pd.DataFrame:
    """The columns [task,] left, [right]. Without a column of tasks, the list holds in every task."""
    sheet = read_sheet(source, [name for role in ids for name in layout.names(role)])
    columns, complaints = {}, []
    for role, known in ids.items():
        if (at := sheet.find(layout.names(role))) is not None:
            cells = list(map(sheet.as_id, sheet.columns[at]))
            columns[role], wrong = match_ids(role, cells, sheet.numbers, pd.Index(known, tupleize_cols=False))
            complaints += wrong
        elif role != "task" or layout.task is not None:
            raise GoblinError(
                f"{sheet.name} has no column {' or '.join(map(repr, layout.names(role)))}, only "
                f"{sheet.listing()}; name yours with --{role}-column"
            )
    refuse_if_any(f"{sheet.name} cannot be read as a list of pairs", complaints)
    return pd.DataFrame(columns)
