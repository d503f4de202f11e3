"""What a user can say about a table that does not explain itself."""

from dataclasses import dataclass

from goblin.problem.errors import GoblinError

USUAL_NAMES = {"task": ("task",), "left": ("left", "arm"), "right": ("right",), "value": ("value",)}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """`left`, `right`, `task` and `value` are the user's names for those columns.

    `ignore` lists columns to leave out, `wide` says that items run down and across, `sheet` picks the
    outcomes' sheet of a workbook, and `decimal` is the decimal mark where the numbers do not show it.
    """

    left: str | None = None
    right: str | None = None
    task: str | None = None
    value: str | None = None
    ignore: tuple[str, ...] = ()
    wide: bool = False
    sheet: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise GoblinError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")

    def names(self, role: str) -> tuple[str, ...]:
        """The headings that a role's column may have."""
        own: str | None = getattr(self, role)
        return USUAL_NAMES[role] if own is None else (own,)
