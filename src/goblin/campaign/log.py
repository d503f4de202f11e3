"""What has happened in a campaign, as plain records that are only ever added to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from goblin.problem.observations import Request

Outcome = float | Literal["failed"]


@dataclass(frozen=True)
class Asked:
    """One plate: the cell of each well, in the order of their trial numbers."""

    cells: tuple[int, ...]


@dataclass(frozen=True)
class Told:
    """One import, in the user's units: (trial, outcome) for asked wells and (cell, value) for past ones."""

    trials: tuple[tuple[int, Outcome], ...]
    past: tuple[tuple[int, float], ...]


@dataclass(frozen=True, slots=True)
class Well:
    cell: int
    plate: int


class Log:
    """The records, and what follows from them. Trials and plates are numbered from 1."""

    def __init__(self) -> None:
        self.records: list[Asked | Told] = []
        self.wells: dict[int, Well] = {}
        self.outcomes: dict[int, Outcome] = {}
        self.plates = 0
        self.samples = 0
        self._pending: dict[int, int] = {}

    def append(self, record: Asked | Told) -> None:
        self.records.append(record)
        if isinstance(record, Asked):
            self.plates += 1
            for trial, cell in enumerate(record.cells, len(self.wells) + 1):
                self.wells[trial] = Well(cell, self.plates)
                self._pending[trial] = cell
            return
        self.samples += len(record.past)
        for trial, outcome in record.trials:
            self.outcomes[trial] = outcome
            self.samples += outcome != "failed"
            del self._pending[trial]

    @property
    def pending(self) -> Request:
        """The wells that were asked and have no outcome yet."""
        return Request.from_wells(np.fromiter(self._pending.values(), dtype=np.int64))
