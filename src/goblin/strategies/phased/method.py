"""What one elimination algorithm adds to the shared loop, and the parts that most of them use."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from goblin.design import Design, e_optimal
from goblin.design.allocation import allocate
from goblin.inference.elimination import Cut, eliminate
from goblin.inference.least_squares import Fit, fit
from goblin.problem.arms import Arms
from goblin.problem.arrays import Floats
from goblin.problem.errors import GoblinError
from goblin.strategies.phased.board import Board
from goblin.strategies.protocol import Guarantee


@dataclass(frozen=True, eq=False)
class Stage:
    """Wells for each task and pair. After the `last` stage of a phase, candidates are eliminated."""

    counts: Floats
    last: bool = True
    each_well: bool = False


class Method(ABC):
    """One run's algorithm. Whatever must outlast the process goes in `board.memory`."""

    proven: ClassVar[bool] = False  # given the model and the noise scale
    needs_scale: ClassVar[bool] = True

    def __init__(self, board: Board) -> None:
        self.board, self.problem = board, board.problem

    @abstractmethod
    def plan(self) -> Stage:
        """Stage `board.stage` of phase `board.phase`."""

    def judge(self, task: int) -> Cut:
        """Eliminate at the end of a phase; by default, by least squares on that phase's wells alone."""
        fresh = self.board.fresh
        return cut(self.board, task, fit(self.problem.arms, fresh.counts[task], fresh.means[task]))

    def caveat(self) -> str:
        """Why the method is not proven, if it is not."""
        return ""

    def warnings(self) -> list[str]:
        return []

    def guarantee(self) -> Guarantee:
        if not self.proven:
            return "heuristic"
        return "model-based" if self.problem.question.noise is None else "proven"


@dataclass(frozen=True)
class Phased:
    """Settings common to phased strategies.

    `scale` is the size of the largest gap, on the working scale; phase ℓ has width scale·2^-ℓ.
    Without it a pilot finds one.
    """

    scale: float | None = field(default=None, kw_only=True)
    phased: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_positive(scale=self.scale)


def require_positive(**values: object) -> None:
    for name, value in values.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise GoblinError(f"{name} must be a positive number, not {value!r}")


def require_sizes(rank: object, latent: object) -> None:
    if rank is not None and not (isinstance(rank, Integral) and int(rank) > 0):
        raise GoblinError(f"rank must be a positive whole number, not {rank!r}")
    if latent is not None:
        pair = latent if isinstance(latent, tuple | list) and len(latent) == 2 else (None,)
        if not all(isinstance(size, Integral) and int(size) > 0 for size in pair):
            raise GoblinError(f"latent must be two positive whole numbers, not {latent!r}")


def cut(board: Board, task: int, found: Fit, pooled: bool = False) -> Cut:
    """RAGE's test, with each difference's own width under the wells that were actually run."""
    radius = board.multiple(task, pooled) * board.noise.sd
    return eliminate(
        found, board.survivors(task), lambda variances: radius * np.sqrt(variances), board.margin
    )


def cut_at_width(board: Board, task: int, found: Fit, allowed: float, patience: float = 1.0) -> Cut:
    """The test with the phase's one width for all differences, or more where a budget cut the phase short."""

    def widths(variances: Floats) -> Floats:
        return np.asarray(board.width * (variances > 0) * np.sqrt(np.maximum(variances / allowed, 1)))

    return eliminate(found, board.survivors(task), widths, board.margin, patience)


def compare_survivors(board: Board, arms: Arms) -> Floats:
    """The XY allocation that brings each open task's survivors to this phase's width."""
    counts, solved = np.zeros(board.active.shape), dict[tuple[bytes, bytes, float], Floats]()
    for task in board.open_tasks:
        measurable, active, allowed = (
            board.problem.measurable[task],
            board.survivors(task),
            board.allowed(task),
        )
        key = (measurable.tobytes(), active.tobytes(), allowed)
        if key not in solved:
            solved[key] = allocate(arms, measurable, active, allowed)
        counts[task] = solved[key]
    return counts


def e_designs(board: Board, arms: Arms) -> list[Design]:
    """Each task's E design; tasks that can measure the same pairs share one."""
    masks, which = np.unique(board.problem.measurable, axis=0, return_inverse=True)
    designs = [e_optimal(arms, gap=0.02, measurable=mask) for mask in masks]
    return [designs[index] for index in which.ravel()]
