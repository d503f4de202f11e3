"""All of a table's mistakes in one message."""

from collections.abc import Sequence

from goblin.problem.errors import GoblinError

MAX_LISTED = 30


def refuse_if_any(heading: str, complaints: Sequence[str]) -> None:
    if not complaints:
        return
    lines = list(complaints[:MAX_LISTED])
    if len(complaints) > MAX_LISTED:
        lines.append(f"and {len(complaints) - MAX_LISTED:,} more")
    raise GoblinError("\n  ".join([f"{heading}:", *lines]))
