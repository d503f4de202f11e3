"""The entries of a campaign's log. They hold only plain data, and are only ever added to.

Items are only appended, so a *place* (task, left, right), by position, always means the same pair.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = float | Literal["failed"]
Place = tuple[int, int, int]  # an absent side or task list is position 0; in a mask, task -1 is every task


@dataclass(frozen=True)
class Added:
    """Items of one role ("left", "right" or "task"), with a row of descriptors each, in the user's words."""

    role: str
    ids: list[Any]
    columns: list[str]
    rows: list[list[Any]]
    categories: list[str] = field(default_factory=list)  # columns whose numbers are only labels


@dataclass(frozen=True)
class Changed:
    """Settings by name: those of `Question`, and "strategy", "seed" and "names"."""

    settings: dict[str, Any]


@dataclass(frozen=True)
class Listed:
    """The only pairs that are "measurable", "candidates" or "both"; or pairs that are "forbidden"."""

    mask: str
    places: list[Place]


@dataclass(frozen=True)
class Retired:
    role: str
    positions: list[int]


@dataclass(frozen=True)
class Asked:
    """One plate, in the order of its trials, and what was believed as it was planned."""

    places: list[Place]
    plate_format: int
    predicted: list[float | None]  # for each well
    probability: list[float]  # of each task's leader; empty without a posterior


@dataclass(frozen=True)
class Told:
    """One import, in the user's units: outcomes of trials, and past results."""

    trials: list[tuple[int, Outcome]]
    past: list[tuple[Place, float]]
    source: str | None = None


@dataclass(frozen=True)
class Amended:
    trial: int
    outcome: Outcome | None  # None makes the well pending again
    replaces: int | None  # the entry that gave the result which this takes back


@dataclass(frozen=True)
class Undone:
    """Withdraws the import that is this entry of the log, counted from 0."""

    entry: int


Record = Added | Changed | Listed | Retired | Asked | Told | Amended | Undone
KINDS: dict[str, type[Record]] = {
    kind.__name__.lower(): kind for kind in (Added, Changed, Listed, Retired, Asked, Told, Amended, Undone)
}
