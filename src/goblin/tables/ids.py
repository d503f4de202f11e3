"""Matching the ids in a table to one another, and to a list of items."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from goblin.problem.items import Items
from goblin.tables.complaints import MAX_LISTED
from goblin.tables.sheet import fold


def match_ids(
    role: str, ids: Sequence[Any], rows: Sequence[int], known: "pd.Index[Any] | None"
) -> tuple[list[Any], list[str]]:
    """Each id as the known items spell it, and a complaint for the first row of each that has no match.

    With no list to go by, "CO" and "Co" may be one item or two, so they are refused.
    """
    first_rows: dict[Any, int] = {}
    for name, row in zip(ids, rows, strict=True):
        first_rows.setdefault(name, row)
    spellings = defaultdict(list)
    for name in first_rows if known is None else known.tolist():
        spellings[fold(name)].append(name)
    matched, complaints = {}, []
    for name, row in first_rows.items():
        alike = spellings[fold(name)]
        if name == "":
            complaints.append(f"row {row}: the {role} id is blank")
        elif known is None and name != alike[0]:
            complaints.append(
                f"row {row}: the {role} ids {name!r} and {alike[0]!r} differ only in case or spaces; "
                "spell them alike or further apart"
            )
        elif name in alike or len(alike) == 1:
            matched[name] = name if name in alike else alike[0]
        elif known is not None:  # finding the nearest name is slow, so it is done only where it is shown
            shown = len(complaints) < MAX_LISTED
            complaints.append(f"row {row}: {Items(role, known).unknown(name) if shown else name}")
    return [matched.get(name, name) for name in ids], complaints
