"""Building the model for one problem."""

from itertools import product

import numpy as np

from goblin.inference.posterior.model import (
    CENTRES,
    LEARNED_NOISE,
    LEFT,
    NOISE,
    PAIR,
    RIGHT,
    SHARED,
    SINGLES,
    TASK,
    Model,
)
from goblin.problem.arrays import Floats
from goblin.problem.errors import LimitError
from goblin.problem.features import RANK_CUTOFF, reduce_to_span, standardise
from goblin.problem.items import Items
from goblin.problem.problem import Problem

RANK, SHARED_RANK, PRIVATE_RANK = 3, 5, 2  # at most: each component's scale can shrink to nothing
EXACT_RANK = 6
MAX_FEATURES = 300  # a side, after reduction to their span
MAX_SHARED_PAIRS = 20_000  # above this, tasks do not share a residual for each pair


def build_model(problem: Problem) -> Model:
    exact = problem.question.model == "exact"
    tasks, n1, n2 = problem.shape
    features = [np.ones((tasks, 1)), _features(problem.left, exact), _features(problem.right, exact)]
    named = [problem.left.features is None, problem.right is not None and problem.right.features is None]
    exact = exact and not any(named)
    layout = _Layout(features, exact, two_sided=problem.right is not None)
    narrowest = min(f.shape[1] for f in features[1:]) if exact else min(n1, n2)
    rank = min(narrowest, EXACT_RANK if exact else RANK)
    if tasks == 1:
        layout.add_own([0], rank, shrunk=0.0)
        if not exact and min(f.shape[1] for f in features[1:]) > rank:
            layout.add_full_rank()
    else:
        layout.add_shared(min(narrowest, SHARED_RANK), with_pairs=not exact and n1 * n2 <= MAX_SHARED_PAIRS)
        layout.add_own(list(range(tasks)), rank if exact else min(rank, PRIVATE_RANK), shrunk=1.0)

    sizes = np.array([tasks, n1, n2, n1 * n2])
    axis, task, slot, scale_group, share_group, free_mean, share = map(
        np.array, zip(*layout.columns, strict=True)
    )
    lengths = np.where((axis == TASK) & (task != SHARED), 1, sizes[axis])
    widths = np.array([f.shape[1] for f in features] + [0])
    stacked = np.zeros((4, 1 + widths.max(), sizes[:3].max()))
    stacked[:3, 0] = 1
    for index, table in enumerate(features):
        stacked[index, 1 : 1 + table.shape[1], : len(table)] = table.T
    singles = SINGLES.copy()
    if problem.question.noise is None:
        singles[NOISE] = LEARNED_NOISE
    parts = [lengths.sum(), len(axis), len(axis), len(layout.groups), len(singles), tasks, n1 + n2]
    return Model(
        axis,
        task,
        slot,
        np.cumsum(lengths) - lengths,
        free_mean,
        scale_group,
        share_group,
        share,
        np.array(layout.terms),
        np.array(layout.groups, dtype=float),
        np.array([layout.shares[LEFT], layout.shares[RIGHT]]),
        sizes,
        widths,
        stacked,
        singles,
        np.cumsum([*parts, len(CENTRES)]),
        has_residual=not exact or narrowest > rank or problem.question.noise == 0,
        bends=not exact and tasks == 1,
    )


class _Layout:
    """Columns and terms, added part by part."""

    def __init__(self, features: list[Floats], exact: bool, two_sided: bool) -> None:
        self.columns: list[tuple[int, int, int, int, int, float, float]] = []
        self.terms: list[tuple[int, int, int]] = []
        self.groups: list[tuple[float, float, float]] = []
        self._slots, self._exact, self._two_sided = 0, exact, two_sided
        self.shares = dict.fromkeys((TASK, LEFT, RIGHT, PAIR), -1)
        for axis in (LEFT, RIGHT):
            if features[axis].shape[1] and not exact:
                self.shares[axis] = self._group(1.0, 4.0, 1.2)

    def add_own(self, tasks: list[int], rank: int, shrunk: float) -> None:
        """Each task's own mean, main effects and low-rank interaction.

        Beside shared factors they start `shrunk`, and the tasks learn from each other how large they are.
        """

        def role(axis: int, centre: float, spread: float, free_mean: float = 0.0) -> int:
            learned = (centre, spread, 0.7) if shrunk else (centre, 0.01, spread)
            return self._role(axis, tasks, self._group(*learned), free_mean)

        if not self._exact:
            self.terms.append((self._role(TASK, tasks, self._group(0, 0.01, 0.3)), 0, 0))
            self.terms.append((0, role(LEFT, -1.5 - shrunk, 1.5 + shrunk / 2), 0))
        if not self._two_sided:
            self.terms += [(0, role(LEFT, -0.5 * shrunk, 1.5), 0)] if self._exact else []
            return
        if not self._exact:
            self.terms.append((0, 0, role(RIGHT, -1.5 - shrunk, 1.5 + shrunk / 2)))
        for k in range(rank):
            prior = (-0.5 - 0.5 * k - shrunk / 2, 0.7 + 0.15 * min(k, 2) + shrunk / 3, 0.5)
            self.terms.append((0, role(LEFT, *prior), role(RIGHT, *prior)))

    def add_full_rank(self) -> None:
        """More factors, of one learned size, for an interaction that the features carry at a high rank."""
        group = self._group(-1.8, 0.8, 0.2)
        self.terms += [(0, self._role(LEFT, [0], group), self._role(RIGHT, [0], group)) for _ in range(RANK)]

    def add_shared(self, rank: int, with_pairs: bool) -> None:
        """Factors that all tasks use, each task mixing them through its own core matrix."""
        self.shares[TASK] = self._group(0.0, 2.5, 1.0)
        core = self._group(0.0, 0.01, 0.5)
        sides = []
        for axis in (LEFT, RIGHT) if self._two_sided else (LEFT,):
            factors = [
                self._role(axis, [SHARED], self._group(-0.7 - 0.15 * k, 0.01, 0.8), 0.3)
                for k in range(rank if self._two_sided else SHARED_RANK)
            ]
            sides.append(factors if self._exact else [0, *factors])
        mains = self._group(-0.7, 1.5, 0.5)
        for left, right in product(sides[0], sides[1] if self._two_sided else [0]):
            self.terms.append((self._role(TASK, [SHARED], core if left and right else mains), left, right))
        if with_pairs:
            self.terms.append((self._role(PAIR, [SHARED], self._group(-2.5, 0.01, 1.5)), 0, 0))

    def _group(self, centre: float, spread: float, within: float) -> int:
        self.groups.append((centre, spread, within))
        return len(self.groups) - 1

    def _role(self, axis: int, tasks: list[int], scale_group: int, free_mean: float = 0.0) -> int:
        """A new slot, with a column for each of the tasks."""
        self._slots += 1
        fixed = self._exact and axis in (LEFT, RIGHT)
        for task in tasks:
            share_group = -1 if axis == TASK and task != SHARED else self.shares[axis]
            self.columns.append(
                (axis, task, self._slots, scale_group, share_group, 0.0 if fixed else free_mean, float(fixed))
            )
        return self._slots


def _features(items: Items | None, exact: bool) -> Floats:
    """Rows of mean squared length 1, whose inner products are all that the model uses."""
    if items is None:
        return np.ones((1, 1)) if exact else np.zeros((1, 0))
    if items.features is None:
        return np.zeros((len(items), 0))
    features = items.features if exact else _tamed(items.features)
    if not features.any():
        return features[:, : int(exact)]
    features = reduce_to_span(features)
    if features.shape[1] > MAX_FEATURES:
        raise LimitError(
            f"the {items.role} items have {features.shape[1]:,} independent features; the posterior "
            f"strategy's limit is {MAX_FEATURES}"
        )
    return np.asarray(features / np.sqrt(np.mean(np.sum(features**2, axis=1))))


def _tamed(features: Floats) -> Floats:
    """Standardised, with wild values pulled in, and the same to the last bit in any units or sign."""
    features = standardise(features)
    centre = np.median(features, axis=0)
    reach = 10 * np.median(np.abs(features - centre), axis=0)
    reach = np.where(reach > RANK_CUTOFF, reach, np.inf)  # an indicator is mostly at its median
    features = np.round(standardise(np.clip(features, centre - reach, centre + reach)), 6)
    first = features[(features != 0).argmax(axis=0), np.arange(features.shape[1])]
    return np.asarray(features * np.sign(first) + 0.0)
