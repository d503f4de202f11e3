"""Recognising past results that were told before."""

from collections import Counter, defaultdict

from goblin.campaign.log import Log
from goblin.campaign.records import Place
from goblin.problem.errors import GoblinError

Past = list[tuple[Place, float]]


def not_told_before(past: Past, log: Log, source: str | None) -> Past:
    """Past results have no trial to know them by, and two honest replicates can be equal.

    So rows are repeats only as a whole: when they are exactly an earlier import's, under any name, or when
    a file of the same name has only gained or lost rows since. One that was edited is refused.
    """
    if not past:
        return []
    rows, by_source = _counted(past), defaultdict[str | None, Counter[tuple[Place, str]]](Counter)
    for told in log.imports.values():
        if len(told.past) == len(past) and _counted(told.past) == rows:
            return []
        if told.source is not None:
            by_source[told.source] += _counted(told.past)
    if rows in by_source.values():
        return []
    before, new = by_source[source], []
    if before & rows and not (before <= rows or rows <= before):
        raise GoblinError(
            f"{source} was told before, and only some of its past results are the same now. To replace "
            "them, undo that import first; if all of these are new, pass --again"
        )
    for row in past:
        before[_key(*row)] -= 1
        if before[_key(*row)] < 0:
            new.append(row)
    return new


def _key(place: Place, value: float) -> tuple[Place, str]:
    """Without the last digits, which a spreadsheet drops."""
    return (place[0], place[1], place[2]), f"{value:.13g}"


def _counted(past: Past) -> Counter[tuple[Place, str]]:
    return Counter(_key(*row) for row in past)
