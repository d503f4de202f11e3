"""What the fast reader of workbooks hides: a sheet's extent, percentages and errors.

Excel keeps a typed 85% as 0.85. It is read as it is shown, so that a workbook and its CSV agree.
"""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from goblin.problem.errors import GoblinError

_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')
_LITERAL = re.compile(r'"[^"]*"|\\.')  # the format 0"%" shows a sign, and does not scale
_EXTENT = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,7})"')
_SHEETS, _STYLES = "xl/worksheets/", "xl/styles.xml"


def declared_entries(data: bytes) -> int:
    """Rows × columns of the largest sheet, as the file itself states them; 0 if it does not."""
    largest = 0
    for found in filter(None, map(_EXTENT.search, _parts(data, _SHEETS, 4096))):
        columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(found[1])))
        largest = max(largest, columns * int(found[2]))
    return largest


def show_as_excel_does(rows: list[list[Any]], path: Path, data: bytes, sheet: str) -> None:
    """Replace a number formatted as a percentage by its hundredfold, and an error's blank by its text."""
    if not (
        any(map(_PERCENT_STYLE.search, _parts(data, _STYLES, 10**7)))
        or any(b' t="e"' in part for part in _parts(data, _SHEETS, 3 * 10**8))
    ):
        return  # the reader that shows these is slow
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            styled = [
                [(cell.number_format or "", cell.data_type == "e" and cell.value) for cell in cells]
                for cells in book[sheet].iter_rows(1, len(rows), 1, len(rows[0]))
            ]
    except Exception as error:  # openpyxl has no error class of its own
        raise GoblinError(f"the cell formats of {path} cannot be read ({error}); save it as CSV") from None
    for row, cells in zip(rows, styled, strict=False):
        for at, (code, fault) in enumerate(cells):
            if fault:
                row[at] = fault
            elif type(row[at]) in (int, float) and "%" in _LITERAL.sub("", code):
                row[at] = float(f"{100 * row[at]:.15g}")


def _parts(data: bytes, prefix: str, most: int) -> Iterator[bytes]:
    """The beginnings of the archive's members; none for another kind of workbook, or a broken one."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                if name.startswith(prefix) and name.endswith(".xml"):
                    with archive.open(name) as part:
                        yield part.read(most)
    except (zipfile.BadZipFile, zlib.error):
        return
