"""A campaign's records, and which wells and results follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from goblin.campaign.records import Amended, Asked, Outcome, Place, Record, Told, Undone


@dataclass(frozen=True, slots=True)
class Well:
    place: Place
    plate: int
    position: int  # on the plate, from 0


class Log:
    """Trials and plates are numbered from 1, and entries from 0."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.times: list[str] = []
        self.plates: list[Asked] = []
        self.wells: dict[int, Well] = {}
        self.pending: dict[int, Well] = {}
        self.outcomes: dict[int, Outcome] = {}  # in the order of their entries
        self.origins: dict[int, int] = {}  # the entry that gave each trial its outcome
        self.imports: dict[int, Told] = {}  # by entry, without those withdrawn
        self.samples = 0
        self.samples_before: list[int] = []  # each plate

    def append(self, record: Record, time: str) -> None:
        entry = len(self.records)
        self.records.append(record)
        self.times.append(time)
        if isinstance(record, Asked):
            self.plates.append(record)
            self.samples_before.append(self.samples)
            for position, (task, left, right) in enumerate(record.places):
                trial = len(self.wells) + 1
                self.wells[trial] = self.pending[trial] = Well(
                    (task, left, right), len(self.plates), position
                )
        elif isinstance(record, Told):
            self.imports[entry] = record
            self.samples += len(record.past)
            for trial, outcome in record.trials:
                self._set(trial, outcome, entry)
        elif isinstance(record, Amended):
            self._set(record.trial, record.outcome, entry)
        elif isinstance(record, Undone):
            told = self.imports.pop(record.entry)
            self.samples -= len(told.past)
            for trial, _ in told.trials:
                if self.origins.get(trial) == record.entry:  # a later correction stands
                    self._set(trial, None, entry)

    def results(self, since: int = 0) -> Iterator[tuple[int | None, Place, float]]:
        """The trial (None for a past result), place and value of each standing result, from an entry on."""
        for entry, told in self.imports.items():
            for (task, left, right), value in told.past if entry >= since else ():
                yield None, (task, left, right), value
        for trial in takewhile(lambda trial: self.origins[trial] >= since, reversed(self.outcomes)):
            if (outcome := self.outcomes[trial]) != "failed":
                yield trial, self.wells[trial].place, outcome

    def _set(self, trial: int, outcome: Outcome | None, entry: int) -> None:
        self.samples -= self.outcomes.pop(trial, "failed") != "failed"
        if outcome is None:
            self.pending[trial] = self.wells[trial]
            self.origins.pop(trial, None)
        else:
            self.pending.pop(trial, None)
            self.outcomes[trial], self.origins[trial] = outcome, entry
            self.samples += outcome != "failed"
