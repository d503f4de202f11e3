"""The loop that a laboratory runs: ask for a plate, tell its results, look at the verdict."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from goblin.campaign.checks import whole
from goblin.campaign.intake import read_results
from goblin.campaign.log import Asked, Log, Told
from goblin.campaign.plates import deal, next_request, plate_table
from goblin.campaign.ranking import estimate_table, leaders
from goblin.campaign.status import Status, standings
from goblin.inference.least_squares import describe
from goblin.problem.items import ItemsLike
from goblin.problem.observations import Results, Tally
from goblin.problem.problem import Problem
from goblin.problem.question import Question
from goblin.strategies.protocol import Estimates, Estimating, Forecasting, Strategy
from goblin.strategies.registry import DEFAULT, resolve


class Campaign:
    """A search for the best pair of a left and a right item, in each task.

    Args:
        left, right: a list of ids, a 2-D array of features (ids are row numbers), or a DataFrame of
            features indexed by id. Without `right`, the search is over the left items alone.
        tasks: ids of related screens over the same items; each gets its own answer.
        tolerance: the smallest difference worth finding, in the values' units. It may be 0.
        confidence: the chance that each task's answer is right; with `joint`, that all of them are.
        noise: the SD of one measurement; learned when None.
        goal: whether the best value is the largest or the smallest.
        model: "exact" if the mean is bilinear in the features as given, with no intercept;
            "flexible" standardises the features and adds a constant.
        transform: "log" for skewed values; the tolerance is then a fraction.
        bounds: (low, high) that true means cannot leave.
        budget: the most results in all, past ones included. Failed wells are not counted.
        measurable, candidates: DataFrames of the ids that can be run, and that can be the answer.
        strategy: a name, or a configured object such as `goblin.Goblin(rank=2)`.
        seed: the same inputs and seed give the same plates.
    """

    def __init__(
        self,
        left: ItemsLike,
        right: ItemsLike | None = None,
        tasks: Iterable[Hashable] | None = None,
        *,
        tolerance: float,
        confidence: float = 0.95,
        joint: bool = False,
        noise: float | None = None,
        goal: Literal["max", "min"] = "max",
        model: Literal["flexible", "exact"] = "flexible",
        transform: Literal["log"] | None = None,
        bounds: tuple[float, float] | None = None,
        budget: int | None = None,
        measurable: pd.DataFrame | None = None,
        candidates: pd.DataFrame | None = None,
        strategy: str | Strategy = DEFAULT,
        seed: int = 0,
    ) -> None:
        question = Question(
            tolerance=tolerance,
            confidence=confidence,
            joint=joint,
            noise=noise,
            goal=goal,
            model=model,
            transform=transform,
            bounds=bounds,
            budget=budget,
        )
        self._problem = Problem.build(left, right, question, tasks, measurable, candidates)
        self._seed = whole("seed", seed, least=0)
        # Stream 0 is the strategy's; plate k is shuffled by stream k.
        rng = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(0,)))
        self._run = resolve(strategy).start(self._problem, rng)
        self._log = Log()
        self._tally = Tally.empty(*self._problem.measurable.shape)

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """The next plate of up to `n` wells, or the strategy's own batch: trial, [task,] left, [right].

        The plate is short at the end of a phase or of the budget. It is empty once the campaign is
        done, and while the strategy needs pending results before it can go on.
        """
        log, size = self._log, None if n is None else whole("the plate size", n)
        request = next_request(self._run, self._problem, size, log.pending, log.samples)
        wells = deal(request, self._seed, log.plates + 1)
        table = plate_table(self._problem, wells, len(log.wells) + 1)
        if len(wells):
            log.append(Asked(tuple(wells.tolist())))
        return table

    def tell(self, results: pd.DataFrame) -> None:
        """Take a plate with a `value` column, whole or in part, or past results with ids and no trial.

        A blank value stays pending and "failed" frees its well. Telling a trial the same value again
        does nothing. If any row is wrong, nothing is stored.
        """
        told = read_results(results, self._problem, self._log)
        for batch in self._batches(told):
            self._run.observe(batch)
            self._tally = self._tally.plus(batch)
        if told.trials or told.past:
            self._log.append(told)

    def status(self) -> Status:
        """Whether to stop, why, who leads, and under which guarantee."""
        problem, verdict, log = self._problem, self._run.verdict(), self._log
        outlook = self._run.outlook() if isinstance(self._run, Forecasting) else None
        return replace(
            Status.of(verdict, problem, log.samples, log.pending.total),
            standings=standings(problem, verdict, outlook) if log.samples or verdict.done else (),
            unmeasured=int((problem.candidates & (self._tally.counts == 0)).sum()),
            wells_needed=None if outlook is None else outlook.wells_needed,
        )

    def best(self, top: int = 1) -> pd.DataFrame:
        """Each task's answer, then its next best candidates by estimate, `top` rows a task in all."""
        top, estimates = whole("top", top), self._estimates()
        cells = leaders(self._problem, estimates, self._run.verdict().answers, top)
        return estimate_table(self._problem, estimates, self._tally, cells)

    def predict(self) -> pd.DataFrame:
        """Every candidate: [task,] left, [right,] estimate, lower, upper, n, probability."""
        cells = np.flatnonzero(self._problem.candidates)
        return estimate_table(self._problem, self._estimates(), self._tally, cells)

    def _estimates(self) -> Estimates:
        if isinstance(self._run, Estimating):
            return self._run.estimates()
        return describe(self._problem, self._tally)

    def _batches(self, told: Told) -> Iterator[Results]:
        """An import as the strategy sees it: on the working scale, past results first."""
        wells = self._log.wells
        earlier = [(cell, value, -1) for cell, value in told.past]
        asked = [(wells[t].cell, value, wells[t].plate) for t, value in told.trials if value != "failed"]
        for rows, past in ((earlier, True), (asked, False)):
            if rows:
                cells, values, plates = map(np.array, zip(*rows, strict=True))
                yield Results.from_wells(cells, self._problem.question.to_working(values), plates, past)
