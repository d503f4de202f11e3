"""What a user can say about a table that does not explain itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from goblin.problem.errors import GoblinError

USUAL_NAMES = {"task": ("task",), "left": ("left", "arm"), "right": ("right",), "value": ("value",)}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """`left`, `right`, `task` and `value` are the user's names for those columns.

    `ignore` lists columns to leave out, `wide` says that items run down and across, `sheet` picks the
    outcomes' sheet of a workbook, and `decimal` is the decimal mark where the numbers do not show it.
    `remembered` holds a campaign's own names, which a role may have besides its usual one.
    """

    left: str | None = None
    right: str | None = None
    task: str | None = None
    value: str | None = None
    ignore: tuple[str, ...] = ()
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None
    remembered: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise GoblinError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")

    def spoken(self, role: str) -> str:
        """The user's own word for a role, if there is one."""
        own: str | None = getattr(self, role)
        return own or self.remembered.get(role, role)

    def names(self, role: str) -> tuple[str, ...]:
        """The headings that a role's column may have."""
        own: str | None = getattr(self, role)
        if own is not None:
            return (own,)
        return tuple(dict.fromkeys((*USUAL_NAMES[role], self.remembered.get(role, role))))
