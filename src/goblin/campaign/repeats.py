"""Recognising past results that were told before."""

from collections import Counter, defaultdict

from goblin.campaign.log import Log
from goblin.campaign.records import Place
from goblin.problem.errors import GoblinError

Past = list[tuple[Place, float]]
Rows = Counter[tuple[Place, str]]

TELLING = 3  # different values that two files must share before that is taken for more than chance
MOST = 0.75  # of the smaller file's rows


def not_told_before(past: Past, log: Log, source: str | None) -> Past:
    """Past results have no trial to know them by, and two honest replicates can be equal.

    So rows are repeats only as a whole: when they are exactly an earlier import's, or when a file has only
    gained or lost rows since it was told. One that was edited is refused. A file is known by its name, or
    by sharing most of its rows.
    """
    if not past:
        return []
    rows, by_source = _counted(past), defaultdict[str, Rows](Counter)
    for told in log.imports.values():
        if len(told.past) == len(past) and _counted(told.past) == rows:
            return []
        if told.source is not None:
            by_source[told.source].update(_counted(told.past))
    if rows in by_source.values():
        return []
    versions = _versions(rows, by_source, source)
    before, new = sum((by_source[name] for name in versions), Rows()), []
    if not (before <= rows or rows <= before):
        raise GoblinError(
            f"only some past results of {source} are the same as those told before, from "
            f"{', '.join(versions)}. To replace them, undo that import first; if all of these are new, "
            "pass --again"
        )
    for row in past:
        before[_key(*row)] -= 1
        if before[_key(*row)] < 0:
            new.append(row)
    return new


def _versions(rows: Rows, by_source: dict[str, Rows], source: str | None) -> list[str]:
    """The files told before that seem to be earlier versions of this one, or parts of it."""
    shared = {name: told & rows for name, told in by_source.items() if source is not None}
    alike = {
        name
        for name, both in shared.items()
        if (both and name == source)
        or (
            len({value for _, value in both}) >= TELLING
            and both.total() >= MOST * min(rows.total(), by_source[name].total())
        )
    }
    # A later version stored only the rows that it gained, which may be too few to tell by.
    return [
        name for name, both in shared.items() if name in alike or (alike and both and both == by_source[name])
    ]


def _key(place: Place, value: float) -> tuple[Place, str]:
    """Without the last digits, which a spreadsheet drops."""
    return (place[0], place[1], place[2]), f"{value:.13g}"


def _counted(past: Past) -> Rows:
    return Counter(_key(*row) for row in past)
