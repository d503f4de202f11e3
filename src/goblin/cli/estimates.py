"""Estimates as a table to read, under the user's names."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from goblin.cli.output import records, say_table


def say_estimates(table: pd.DataFrame, names: Mapping[str, str]) -> None:
    roles = [role for role in ("task", "left", "right") if role in table]
    headings = [*(names.get(role, role) for role in roles), f"estimated {names.get('value', 'value')}"]
    headings += ["interval", "wells", *["chance of being right"] * bool(table["probability"].notna().any())]
    rows = [[*(str(row[role]) for role in roles), *_figures(row)][: len(headings)] for row in records(table)]
    say_table(headings, rows, labels=len(roles))


def _figures(row: dict[str, Any]) -> list[str]:
    estimate, lower, upper, chance = (row[name] for name in ("estimate", "lower", "upper", "probability"))
    width = 0 if lower is None or upper is None else upper - lower
    return [
        "unknown" if estimate is None else _rounded(estimate, width),
        "unknown" if None in (lower, upper) else f"{_rounded(lower, width)} to {_rounded(upper, width)}",
        f"{row['n']:,}",
        "" if chance is None else f"{min(math.floor(100 * chance), 99)}%",
    ]


def _rounded(number: float, width: float) -> str:
    """To the digits that an interval of this width leaves meaningful."""
    if not 1e-6 < width < 1e9:
        return f"{number:.4g}"
    return f"{number:z,.{max(0, 1 - math.floor(math.log10(width / 2)))}f}"
