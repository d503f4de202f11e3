"""CSV that is safe to open in a spreadsheet, and that replaces nothing unasked."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from goblin.problem.errors import GoblinError

_FORMULA = re.compile(r"'*\s*[=+@-]")  # apostrophes count too, so that guarding can always be undone


def guard(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(table: pd.DataFrame) -> str:
    return table.map(guard).rename(columns=guard).to_csv(index=False, lineterminator="\n")


def require_writable(path: Path, overwrite: bool) -> None:
    """Refuse now what `write_csv` would refuse after a long computation."""
    if path.suffix.lower() not in (".csv", ".txt", ""):
        raise GoblinError(f"the output is CSV, so {path} should end in .csv")
    if not path.parent.is_dir():
        raise GoblinError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not overwrite:
        raise GoblinError(f"{path} exists already; choose another name, or pass --force to replace it")


def write_csv(table: pd.DataFrame, path: Path, overwrite: bool = False) -> None:
    text = to_csv(table)
    encoding = "utf-8" if text.isascii() else "utf-8-sig"  # without the mark, Excel misreads α and é
    try:
        require_writable(path, overwrite)
        with path.open("w" if overwrite else "x", encoding=encoding, newline="") as file:
            file.write(text)
    except OSError as error:
        raise GoblinError(f"cannot write {path}: {error.strerror}") from None
