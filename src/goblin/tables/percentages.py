"""Excel keeps a typed 85% as 0.85. It is read as it is shown, so that a workbook and its CSV agree."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from goblin.problem.errors import GoblinError

_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|\\.')  # the format 0"%" shows a sign, and does not scale


def show_percentages(rows: list[list[Any]], path: Path, data: bytes, sheet: str) -> None:
    """Replace each number that is formatted as a percentage by its hundredfold."""
    if not _has_percent_style(data):  # the fast reader hides formats, and the one that shows them is slow
        return
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            styled = book[sheet].iter_rows(1, len(rows), 1, len(rows[0]))
            formats = [[cell.number_format or "" for cell in cells] for cells in styled]
    except Exception as error:  # openpyxl has no error class of its own
        raise GoblinError(f"the cell formats of {path} cannot be read ({error}); save it as CSV") from None
    for row, codes in zip(rows, formats, strict=False):
        for at, code in enumerate(codes):
            if type(row[at]) in (int, float) and "%" in _LITERAL.sub("", code):
                row[at] = float(f"{100 * row[at]:.15g}")


def _has_percent_style(data: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open("xl/styles.xml") as styles:
            return _PERCENT_STYLE.search(styles.read(10_000_000)) is not None
    except (KeyError, zipfile.BadZipFile):
        return False
