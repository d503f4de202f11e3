"""Matching the ids in a table to one another, and to a list of items."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError
from goblin.problem.items import Items
from goblin.tables.complaints import MAX_LISTED
from goblin.tables.mangling import Originals
from goblin.tables.sheet import fold

Known = Mapping[str, "pd.Index[Any]"]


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
            complaints.append(f"row {row}: {_unknown(role, name, known) if shown else name}")
    return [matched.get(name, name) for name in ids], complaints


def match_id(role: str, name: str, known: "Sequence[Any] | pd.Index[Any]") -> Any:
    """An id that was typed, as the known items spell it."""
    if name in known:
        return name
    if len(alike := [other for other in known if fold(other) == fold(name)]) != 1:
        raise GoblinError(_unknown(role, name, pd.Index(known, tupleize_cols=False)))
    return alike[0]


def match_typed(
    typed: Mapping[str, Sequence[str] | None], ids: Mapping[str, Sequence[Any]]
) -> dict[str, list[Any]]:
    """The ids that were typed for each role, as a campaign with these `ids` spells them."""
    given = {role: names for role, names in typed.items() if names}
    if lacking := given.keys() - ids.keys():
        raise GoblinError(f"this campaign has no {' or '.join(sorted(lacking))} ids")
    return {role: [match_id(role, name, ids[role]) for name in names] for role, names in given.items()}


def sort_ids(
    typed: Sequence[str], ids: Mapping[str, Sequence[Any]], names: Mapping[str, str]
) -> dict[str, list[Any]]:
    """Typed ids under every role that has them, or under one role if written as left=ID or ligand=ID."""
    found: dict[str, list[str]] = defaultdict(list)
    for text in typed:
        label, _, name = text.partition("=")
        if roles := [role for role in ids if fold(text) in map(fold, ids[role])]:
            name = text
        elif not (roles := [role for role in ids if fold(label) in (role, fold(names.get(role, role)))]):
            every = pd.Index([one for role in ids for one in ids[role]], tupleize_cols=False)
            raise GoblinError(_unknown("item", text, every))
        for role in roles:
            found[role].append(name)
    return match_typed(found, ids)


def _unknown(role: str, name: Any, known: "pd.Index[Any]") -> str:
    if len(originals := Originals(known).of(name)) == 1:
        return f"unknown {role} id {name!r} (did a spreadsheet make it from {originals[0]!r}?)"
    return Items(role, known).unknown(name)
