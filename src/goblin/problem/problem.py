"""A problem: the items, which pairs can be measured or chosen, and the question."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from goblin.problem.arms import Arms, Side
from goblin.problem.arrays import Bools, Ints
from goblin.problem.covariance import spanned
from goblin.problem.errors import GoblinError, LimitError, SpanError
from goblin.problem.features import reduce_to_span, standardise, whiten
from goblin.problem.items import Items, ItemsLike, as_items
from goblin.problem.question import Question

MAX_CELLS = 20_000_000  # tasks × left × right
MAX_DIMENSION = 2_500  # of an information matrix that has to be held in full


@dataclass(frozen=True, eq=False)
class Problem:
    """`measurable` and `candidates` are tasks × pairs masks. An absent side or task list counts as one."""

    left: Items
    right: Items | None
    tasks: Items | None
    measurable: Bools
    candidates: Bools
    question: Question

    @classmethod
    def build(
        cls,
        left: ItemsLike,
        right: ItemsLike | None,
        question: Question,
        tasks: Iterable[Hashable] | None = None,
        measurable: pd.DataFrame | None = None,
        candidates: pd.DataFrame | None = None,
    ) -> "Problem":
        """Check what the user gave. A mask lists ids, and holds for all tasks unless it has a task column."""
        items = (
            as_items("left", left),
            None if right is None else as_items("right", right),
            None if tasks is None else as_items("task", tasks),
        )
        n1, n2, count = (1 if side is None else len(side) for side in items)
        if count * n1 * n2 > MAX_CELLS:
            raise LimitError(f"the problem has {count * n1 * n2:,} cells; the limit is {MAX_CELLS:,}")
        everything = np.broadcast_to(True, (count, n1 * n2))
        whole = cls(*items, everything, everything, question)
        masks = whole._mask("measurable", measurable), whole._mask("candidates", candidates)
        return cls(*items, *masks, question).checked()

    def checked(self) -> "Problem":
        """This problem, if every task has candidates, and measurements that reveal them."""
        for name, mask in (("measurable", self.measurable), ("candidates", self.candidates)):
            if not mask.any(axis=1).all():
                task = (
                    ""
                    if self.tasks is None
                    else f" for task {self.tasks.ids.tolist()[mask.any(axis=1).argmin()]!r}"
                )
                raise GoblinError(f"{name} lists nothing{task}")
        self._check_span()
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        """Tasks, left items, right items."""
        return len(self.measurable), len(self.left), 1 if self.right is None else len(self.right)

    @property
    def axes(self) -> list[Items]:
        """The id columns that this problem's tables have, in order."""
        return [items for items in (self.tasks, self.left, self.right) if items is not None]

    @property
    def risk(self) -> float:
        """The chance of a wrong answer that each task is allowed."""
        return (1 - self.question.confidence) / (self.shape[0] if self.question.joint else 1)

    @cached_property
    def given_arms(self) -> Arms:
        """The arms with the lengths and angles that an exact model gave them; otherwise within length 1."""
        return Arms(self._side(self.left), self._side(self.right))

    @cached_property
    def arms(self) -> Arms:
        """The arms in well-conditioned coordinates, for all work that does not depend on coordinates."""
        return self.given_arms.whitened()

    def require_small_dimension(self, who: str) -> None:
        """Refuse arms whose information matrix, or one block of it, is too large to invert."""
        size = int(
            np.prod(
                [side.shape[1] for side in (self.arms.left, self.arms.right) if not isinstance(side, int)]
            )
        )
        if size > MAX_DIMENSION:
            raise LimitError(
                f"{who} needs {size:,} products of a left and a right feature; the limit is "
                f"{MAX_DIMENSION:,}, so use fewer features"
            )

    def labels(self, cells: Ints) -> pd.DataFrame:
        """The id columns for the given cells."""
        places = np.unravel_index(cells, [len(items) for items in self.axes])
        return pd.DataFrame({items.role: items.ids[at] for items, at in zip(self.axes, places, strict=True)})

    def describe(self, cell: int) -> str:
        """A cell's ids, for a message."""
        labels = self.labels(np.array([cell]))
        return ", ".join(f"{role} {column.tolist()[0]!r}" for role, column in labels.items())

    def locate(self, table: pd.DataFrame, axes: list[Items] | None = None) -> tuple[Ints, list[str]]:
        """The cell of each row, or -1 with a complaint that names the row (counted from 1)."""
        cells, complaints = np.zeros(len(table), dtype=np.int64), []
        known = np.ones(len(table), dtype=bool)
        for items in axes or self.axes:
            if items.role not in table:
                raise GoblinError(f"the table has no column {items.role!r}, only {list(table.columns)}")
            names = table[items.role].tolist()
            places = items.locate(names)
            missing = np.flatnonzero(places < 0)
            complaints += [f"row {row + 1}: {items.unknown(names[row])}" for row in missing[:20]]
            if len(missing) > 20:
                complaints.append(f"and {len(missing) - 20:,} more rows with an unknown {items.role} id")
            cells, known = cells * len(items) + places, known & (places >= 0)
        return np.where(known, cells, -1), complaints

    def _side(self, items: Items | None) -> Side:
        if items is None or items.features is None:
            return 1 if items is None else len(items)
        if self.question.model == "exact":
            return reduce_to_span(items.features)
        basis = whiten(np.column_stack([np.ones(len(items)), standardise(items.features)]))
        return len(items) if basis.shape[1] == len(items) else basis / np.linalg.norm(basis, axis=1).max()

    def locate_pairs(self, name: str, table: pd.DataFrame) -> tuple[Ints, bool]:
        """The cells that a mask lists (of the first task, if it names none), and whether it names tasks."""
        if not isinstance(table, pd.DataFrame):
            raise GoblinError(f"{name} must be a DataFrame of ids, not a {type(table).__name__}")
        by_task = self.tasks is not None and "task" in table
        cells, complaints = self.locate(table, [i for i in self.axes if by_task or i is not self.tasks])
        if complaints:
            raise GoblinError(f"in {name}, " + "; ".join(complaints))
        return cells, by_task

    def _mask(self, name: str, table: pd.DataFrame | None) -> Bools:
        if table is None:
            return self.measurable
        cells, by_task = self.locate_pairs(name, table)
        mask = np.zeros((self.shape[0] if by_task else 1, self.measurable.shape[1]), dtype=bool)
        mask.flat[cells] = True
        return np.broadcast_to(mask, self.measurable.shape)

    def _check_span(self) -> None:
        """Refuse a candidate whose mean no measurement reveals."""
        for task, (measurable, candidates) in enumerate(zip(self.measurable, self.candidates, strict=True)):
            if not (candidates & ~measurable).any():
                continue
            self.require_small_dimension("a candidate that cannot be measured")
            outside = candidates & ~measurable & ~spanned(self.arms, measurable)
            if outside.any():
                raise SpanError(
                    f"the candidate with {self.describe(task * len(outside) + int(outside.argmax()))} is "
                    "outside the span of what can be measured; make it measurable or drop it"
                )
