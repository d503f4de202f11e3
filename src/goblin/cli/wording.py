"""Sentences that several commands print."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

MAX_SHOWN = 6


def command(name: str, *files: Path) -> str:
    """A line that the user can paste."""
    return shlex.join(["goblin", name, *map(str, files)])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_items(items: Mapping[str, pd.DataFrame], names: Mapping[str, str]) -> list[str]:
    """A line for each table, so that a stray column or a misspelt category is seen."""
    lines = []
    for role, table in items.items():
        line = f"{names.get(role, role)}: {count(len(table), 'task' if role == 'task' else 'item')}"
        columns = [
            f"{name} ({count(column.nunique(), 'kind')})" if column.dtype == "category" else str(name)
            for name, column in table.items()
        ]
        if columns and role != "task":
            more = f" and {len(columns) - MAX_SHOWN:,} more" if len(columns) > MAX_SHOWN else ""
            line += f", described by {', '.join(columns[:MAX_SHOWN])}{more}"
        lines.append(line)
    return lines
