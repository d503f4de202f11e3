"""The posterior at one moment, and whether it allows a stop."""

import math
from functools import cached_property, partial

import numpy as np

from goblin.inference.estimates import Estimates
from goblin.inference.posterior.chain import Chains, first_state
from goblin.inference.posterior.data import QUIET, Units, believable, prepare
from goblin.inference.posterior.model import GROUPS, Model
from goblin.inference.posterior.tables import Draws
from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.observations import Results
from goblin.problem.problem import Problem
from goblin.strategies.posterior.duties import Record, confirmations
from goblin.strategies.posterior.stop import score
from goblin.strategies.posterior.survey import Survey, blocks

CHAINS, THIN = 4, 2
DRAWS, DRAWS_OF_MANY_TASKS = 64, 32  # a chain
COLD_BURN, WARM_BURN = 200, 20
CAUTION = 8  # the most that the allowed risk is cut by, when the tolerance is small beside the uncertainty
KEPT_SURVEYS = 64  # tasks whose draws stay in memory


class Look:
    """All of it follows from the results, the chains' starting states and the seed."""

    def __init__(
        self,
        problem: Problem,
        model: Model,
        wells: Results,
        starts: Floats,
        fresh: float,
        measure_all: bool,
        rng: np.random.Generator,
    ) -> None:
        """`fresh` is the share of the results that the starting states have not met."""
        self.problem, self._wells = problem, wells
        self.units = Units.of(problem, wells)
        self.kept = np.ones(len(wells.cells), dtype=bool) if self.units.binary else believable(problem, wells)
        data = prepare(problem, wells.select(self.kept), self.units)
        self.margin = max(
            self.units.scaled(problem.question.margin), 8 * QUIET if problem.question.noise == 0 else 1e-6
        )
        tasks = range(problem.shape[0])
        if not starts.size:
            starts = np.array([first_state(model, rng) for _ in range(CHAINS)])
        self._each = DRAWS if len(tasks) == 1 else DRAWS_OF_MANY_TASKS
        self.chains = Chains(model, data, starts, rng)
        self.draws = Draws(self.chains, WARM_BURN + round(COLD_BURN * fresh), THIN, self._each)
        self._surveys: dict[int, Survey] = {}
        self.surest, self.highest = np.zeros((2, len(tasks)), dtype=np.int64)
        self.risks, self.allowed = np.zeros(len(tasks)), np.full(len(tasks), problem.risk)
        self.owed = np.zeros(problem.candidates.shape)  # wells that a stop waits for
        self.uncovered = np.zeros(problem.candidates.shape, dtype=bool)  # and pairs
        self.sparse = np.zeros(len(tasks), dtype=bool)
        for task in tasks:
            survey = self.survey(task)
            self.surest[task], self.highest[task] = survey.surest, survey.highest
            self.risks[task] = survey.risk(survey.surest)
            self.allowed[task] /= np.clip(survey.draws_of(survey.surest).var() / self.margin**2, 1, CAUTION)
            self._find_duties(task, survey, measure_all)
        self.disagree = False
        self.settled = self._settle()

    def survey(self, task: int) -> Survey:
        if task not in self._surveys:
            if len(self._surveys) >= KEPT_SURVEYS:
                self._surveys.popitem()
            self._surveys[task] = Survey.of(
                self.draws, task, np.flatnonzero(self.problem.candidates[task]), self.margin
            )
        return self._surveys[task]

    @property
    def answers(self) -> Ints:
        return np.where(self.settled, self.surest, self.highest)

    def to_working(self, standardised: Floats) -> Floats:
        return np.asarray(self.units.shift + self.units.unit * standardised.astype(float))

    def forecast(self, cells: Ints) -> tuple[Floats, Floats]:
        """The mean and SD of one more well of each cell, on the working scale. `cells` are in order."""
        tasks, pairs = np.divmod(cells, self.problem.measurable.shape[1])
        values = np.concatenate(
            [self.draws.table(task, pairs[tasks == task]) for task in np.unique(tasks).tolist()]
        )
        means = values.mean(axis=1, dtype=float)
        return self.to_working(means), self.units.unit * np.hypot(values.std(axis=1), self.draws.noise(means))

    @cached_property
    def estimates(self) -> Estimates:
        problem = self.problem
        mean, lower, upper, probability = np.full((4, *problem.candidates.shape), np.nan)
        tail = (1 - problem.question.confidence) / 2
        for task, candidates in enumerate(problem.candidates):
            bar = self.survey(task).top - self.margin
            for pairs in blocks(np.flatnonzero(candidates)):
                values = self.draws.table(task, pairs)
                mean[task, pairs] = values.mean(axis=1)
                probability[task, pairs] = (values >= bar).mean(axis=1)
                lower[task, pairs], upper[task, pairs] = np.quantile(values, [tail, 1 - tail], axis=1)
            probability[task, self.surest[task]] = 1 - self.risks[task]
        return Estimates(self.to_working(mean), self.to_working(lower), self.to_working(upper), probability)

    @cached_property
    def _explained(self) -> bool:
        """Whether features account for nearly all that sets the items apart, on every side."""
        model = self.draws.model
        groups = model.side_shares[: 1 if self.problem.right is None else 2]
        if self.problem.question.model == "exact" and (model.share_group < 0).all():
            return True
        return bool(
            (groups >= 0).all()
            and (self.draws.states[:, model.places[GROUPS] + groups].mean(axis=0) > 1.5).all()
        )

    def _find_duties(self, task: int, survey: Survey, measure_all: bool) -> None:
        problem, data = self.problem, self.draws.data
        record = Record.of(self._wells, task, problem.measurable.shape[1])
        if self.risks[task] < 0.3:
            estimate = float(self.to_working(np.array(survey.draws_of(survey.surest).mean())))
            replicates = math.inf if self.units.binary else float((data.counts - 1).sum())
            self.owed[task] = confirmations(problem, task, record, survey.surest, estimate, replicates)
        level = np.median(self.units.standardised(record.values)) if len(record.values) else 0.0
        noise = float(self.draws.noise(np.array([level]))[0]) * self.units.unit
        self.sparse[task] = not self._explained and record.is_sparse(noise)
        if measure_all or self.sparse[task]:
            self.uncovered[task] = problem.candidates[task] & problem.measurable[task]
            self.uncovered[task, record.pairs] = False

    def _settle(self) -> Bools:
        """Fresh draws are costly, so leaders are scored only when every task is near its stop."""
        problem, allowed = self.problem, self.allowed
        alone = np.asarray(problem.candidates.sum(axis=1) == 1)
        dutiful = ~self.owed.any(axis=1) & ~self.uncovered.any(axis=1)
        hopeful = dutiful & (self.risks <= 1.3 * allowed + 1 / len(self.draws))
        if not (alone | hopeful).all() and not (dutiful.all() and np.mean(self.risks / allowed) < 0.5):
            return alone
        more = partial(Draws, self.chains, 0, THIN, self._each)
        found = score(more, problem.candidates, self.surest, self.margin, allowed)
        self.risks, self.disagree = found.risks, bool(((found.risks <= allowed) & ~found.agreed).any())
        return np.asarray(alone | (dutiful & found.agreed & found.low))
