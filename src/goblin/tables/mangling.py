"""Ids that a spreadsheet took for numbers or dates, and saved changed: 007 as 7, SEPT2 as 2-Sep."""

import re
from collections.abc import Iterable
from typing import Any

from goblin.tables.numbers import to_number

_MONTH = "(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.:]\d{{1,2}}([-/.:]\d{{1,4}})?|\d{{1,2}}[-/. ]*{_MONTH}|{_MONTH}[-/. ]*\d{{1,4}})"
    r"([-/. ]\d{2,4})?( [\d:]+)?",
    re.IGNORECASE,
)


class Originals:
    """Finds the known ids from which a spreadsheet could have made a cell."""

    def __init__(self, known: Iterable[Any]) -> None:
        self._numbers = [(number, name) for name in known for number in _readings(str(name))]
        self._dates = [name for name in known if _DATE.fullmatch(str(name))]

    def of(self, cell: Any) -> list[Any]:
        text = str(cell)
        slack = 5e-3 if "E+" in text.upper() else 1e-14  # 123456789012 is shown, and saved, as 1.23E+11
        found = [
            name
            for reading in _readings(text)
            for number, name in self._numbers
            if abs(number - reading) <= slack * abs(number)
        ]
        return list(dict.fromkeys(found)) or (self._dates if _DATE.fullmatch(text) else [])


def _readings(text: str) -> set[float]:
    return {number for mark in ".," if (number := to_number(text, mark)) is not None}
