"""From a text file or a workbook to rows of cells."""

import csv
import io
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from clevercsv import Detector
from python_calamine import CalamineError, CalamineWorkbook

from goblin.problem.errors import GoblinError, LimitError
from goblin.tables.percentages import show_percentages

MAX_BYTES = 50_000_000
MAX_ENTRIES = 5_000_000  # rows × columns
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]  # those that Excel writes


def read_rows(path: Path, sheet: str | None) -> tuple[list[list[Any]], str]:
    """All rows from the first, and the separator ("" if there is none)."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise GoblinError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_rows(path, data, sheet), ""
    return _text_rows(path, data)


def _check_size(path: Path, rows: int, columns: int) -> None:
    if rows * columns > MAX_ENTRIES:
        raise LimitError(f"{path} has more than the limit of {MAX_ENTRIES:,} entries (rows × columns)")


def _text_rows(path: Path, data: bytes) -> tuple[list[list[Any]], str]:
    decoded = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise GoblinError(f"{path} is not a text file; save it as CSV (UTF-8) or xlsx")
    sample = "\n".join(text[:20_000].splitlines()[:100])
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"]) if sample.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    rows: list[list[Any]] = []
    width = 1
    try:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True):
            if any("\n" in cell and separator in cell and cell.count("\n") > 1 for cell in row):
                raise csv.Error("a quotation mark is left open")
            rows.append(row)
            width = max(width, len(row))
            _check_size(path, len(rows), width)
    except csv.Error as error:
        raise GoblinError(f"{path}, row {len(rows) + 1}: {error}") from None
    return rows, separator


def _workbook_rows(path: Path, data: bytes, name: str | None) -> list[list[Any]]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            raise GoblinError(f"{path} has no sheet {name!r}, only {book.sheet_names}")
        sheets = [book.get_sheet_by_name(one) for one in (book.sheet_names if name is None else [name])]
        filled = [sheet for sheet in sheets if sheet.height]
        if len(filled) > 1:
            raise GoblinError(
                f"{path} has several sheets, {[sheet.name for sheet in filled]}; save the table alone, "
                "or pick the sheet of values with --sheet"
            )
        if not filled:
            return []
        last_row, last_column = filled[0].end or (0, 0)
        _check_size(path, last_row + 1, last_column + 1)
        rows: list[list[Any]] = filled[0].to_python(skip_empty_area=False)
    except CalamineError as error:
        raise GoblinError(f"{path} is not a workbook that can be read: {error}") from None
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        show_percentages(rows, path, data, filled[0].name)
    return rows
