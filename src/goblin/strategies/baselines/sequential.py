"""What LinGapE, Track-and-Stop and LinGame share: small steps, one estimate from all wells, one test."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from goblin.design.rounding import coarsen, round_design
from goblin.inference.elimination import Cut
from goblin.problem.arrays import Floats, Ints
from goblin.problem.errors import GoblinError
from goblin.strategies.baselines.ellipsoid import Ellipsoid
from goblin.strategies.baselines.parts import stream
from goblin.strategies.baselines.written import Writer
from goblin.strategies.phased.board import Board
from goblin.strategies.phased.method import Method, Stage, require_positive
from goblin.strategies.phased.pilot import pilot_wells
from goblin.strategies.protocol import Guarantee

STEP = 0.01  # of a task's wells so far
TWINS = 1e-9  # written arms closer than this are one arm


@dataclass(frozen=True)
class Stopping:
    """Settings common to the sequential strategies.

    The "proven" `threshold` holds however wells are chosen; the "heuristic" one is log((1 + log t)/δ).
    `norm` is S, a bound on the length of the parameter. With it, the estimate has a ridge of 1 and the
    proven threshold is the published one; without it, neither a ridge nor a bound is needed.
    """

    threshold: Literal["proven", "heuristic"] = "proven"
    norm: float | None = None

    def __post_init__(self) -> None:
        require_positive(norm=self.norm)
        if self.threshold not in ("proven", "heuristic"):
            raise GoblinError(f"threshold must be 'proven' or 'heuristic', not {self.threshold!r}")


@dataclass(frozen=True, eq=False)
class Standing:
    """The leader less each rival, as written `directions`, and its estimated `leads` plus the tolerance."""

    leader: int
    rivals: Ints
    directions: Floats
    leads: Floats


class Sequential(Method):
    """A phase is one step of each task, or one plate of steps that count earlier ones as measured."""

    needs_scale = False

    def __init__(self, board: Board, settings: Stopping) -> None:
        super().__init__(board)
        self.settings, self.written = settings, Writer(self.problem, type(settings).__name__)
        self._ridges: dict[int, Floats] = {}
        self._looks: dict[int, tuple[Ellipsoid, Standing]] = {}

    @abstractmethod
    def step(self, task: int, standing: Standing, ellipsoid: Ellipsoid, wells: int) -> Floats:
        """Counts of so many wells. `ellipsoid` includes the wells planned before them."""

    def published_radius(self, task: int, ellipsoid: Ellipsoid) -> float:
        """The proven radius with a ridge, with the log-determinant bounded through the longest arm."""
        d, probes = ellipsoid.written.dimension, ellipsoid.written.vectors[ellipsoid.written.probes]
        longest = np.einsum("ij,ji->i", probes, np.linalg.solve(self._ridge(task), probes.T)).max()
        growth = d * math.log1p(ellipsoid.counts.sum() * longest / d)
        return math.sqrt(2 * math.log(1 / self.problem.risk) + growth)

    def reach(self, task: int, ellipsoid: Ellipsoid) -> float:
        """The half-width of an interval whose standard error is 1 at noise SD 1."""
        sd, risk = self.board.noise.sd, self.problem.risk
        if self.settings.threshold == "heuristic":
            return sd * math.sqrt(2 * math.log((1 + math.log(ellipsoid.counts.sum())) / risk))
        if self.settings.norm is None:
            return sd * ellipsoid.radius(risk)
        return sd * self.published_radius(task, ellipsoid) + self.settings.norm

    def in_noise_units(self, values: Floats) -> Floats:
        """Rounded, so that the values' own units decide nothing."""
        return coarsen(values / (self.board.noise.sd or 1.0), 20)

    def track(self, task: int, weights: Floats, wells: int) -> Floats:
        """Give the wells to the cells that are furthest behind the running sum of the weights."""
        behind = self.board.memory.setdefault("behind", np.zeros(self.board.active.shape))[task]
        behind += wells * weights
        counts = round_design(np.maximum(behind, 0), wells)
        behind -= counts
        return counts

    def plan(self) -> Stage:
        board, tasks = self.board, self.board.open_tasks
        if not board.noise.freedom or not all(map(self._is_spanned, tasks)):
            return Stage(pilot_wells(board, stream(board, 0)))
        counts = np.zeros(board.active.shape)
        for place, task in enumerate(tasks):
            ellipsoid, standing = self._look(task)
            room = (board.plate + place) // len(tasks) if board.plate else _step_size(ellipsoid)
            while room:
                wells = min(room, _step_size(ellipsoid))
                counts[task] += self.step(task, standing, ellipsoid, wells)
                room -= wells
                ellipsoid = self._ellipsoid(task, board.asked.counts[task] + counts[task])
        return Stage(counts)

    def judge(self, task: int) -> Cut:
        self._looks.pop(task, None)
        candidates = self.board.survivors(task)
        if not self._is_spanned(task):
            return Cut(candidates, None, math.inf)
        if not self.written[task].dimension:  # every arm is zero
            return Cut(candidates, int(candidates[0]), 0.0)
        ellipsoid, standing = self._look(task)
        width = self.reach(task, ellipsoid) * ellipsoid.errors(standing.directions)
        rounding = self.board.margin - self.problem.question.margin
        settled = (width <= standing.leads + rounding).all()
        return Cut(candidates, standing.leader if settled else None, float(width.max(initial=0.0)))

    def guarantee(self) -> Guarantee:
        proven = self.settings.threshold == "proven" and self.problem.question.noise is not None
        return "proven" if proven else "heuristic"

    def caveat(self) -> str:
        if self.settings.threshold == "heuristic":
            return "The threshold is a heuristic, so the confidence is not proven."
        if self.problem.question.noise is None:
            return "The threshold takes that estimate for the true SD, so the confidence is not proven."
        norm = self.settings.norm
        return "" if norm is None else f"The parameter must be no longer than {norm:.3g}."

    def _is_spanned(self, task: int) -> bool:
        counts = self.board.asked.counts[task]
        return bool(counts.any() and counts[self.written[task].basis].all())

    def _ridge(self, task: int) -> Floats:
        """The identity of the given coordinates, in the written ones."""
        if task not in self._ridges:
            basis = self.problem.given_arms.vectors(self.written[task].basis)
            self._ridges[task] = np.asarray(np.linalg.inv(basis @ basis.T), dtype=float)
        return self._ridges[task]

    def _ellipsoid(self, task: int, counts: Floats) -> Ellipsoid:
        counts = counts * self.written[task].probes
        return Ellipsoid(
            self.written[task], counts, None if self.settings.norm is None else self._ridge(task)
        )

    def _look(self, task: int) -> tuple[Ellipsoid, Standing]:
        """The results so far, worked out once for a judgement and the plan that follows it."""
        if task not in self._looks:
            asked, vectors, candidates = (
                self.board.asked,
                self.written[task].vectors,
                self.board.survivors(task),
            )
            ellipsoid = self._ellipsoid(task, asked.counts[task])
            theta = ellipsoid.estimate(asked.means[task])
            leader = int(candidates[(vectors[candidates] @ theta).argmax()])
            directions = vectors[leader] - vectors[candidates]
            differ = np.abs(directions).max(axis=1) > TWINS
            leads = np.maximum(directions[differ] @ theta, 0) + self.problem.question.margin
            self._looks[task] = ellipsoid, Standing(leader, candidates[differ], directions[differ], leads)
        return self._looks[task]


def _step_size(ellipsoid: Ellipsoid) -> int:
    return max(int(STEP * ellipsoid.counts.sum()), 1)
