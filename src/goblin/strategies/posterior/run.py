"""The posterior strategy's run: it keeps the results and the chains' states, and fills plates."""

import numpy as np

from goblin.inference.estimates import Estimates
from goblin.inference.posterior.layout import build_model
from goblin.problem.arrays import Bools, Floats
from goblin.problem.errors import LimitError
from goblin.problem.observations import Request, Results
from goblin.problem.problem import Problem
from goblin.strategies.posterior import advice
from goblin.strategies.posterior.filling import fill
from goblin.strategies.posterior.look import Look
from goblin.strategies.posterior.opening import opening
from goblin.strategies.protocol import Outlook, State, Verdict

BATCH, MAX_BATCH = 24, 1536  # wells: its own batch, and the most that are chosen one by one
OPENING = 16  # results before the model steers
RECENT = 48  # results that are checked against their forecasts
MAX_RESULTS, MAX_TASKS, LEAST_RISK = 1_000_000, 200, 1e-5


class PosteriorRun:
    """The chains move on only when a plate is planned, so looking changes nothing."""

    def __init__(
        self, problem: Problem, measure_all: bool, rng: np.random.Generator, state: State | None
    ) -> None:
        if problem.shape[0] > MAX_TASKS:
            raise LimitError(
                f"the posterior strategy takes up to {MAX_TASKS} tasks, not {problem.shape[0]:,}"
            )
        if problem.risk < LEAST_RISK * (1 - 1e-9):
            raise LimitError(f"the posterior strategy cannot resolve a risk below {LEAST_RISK:g} a task")
        self._problem, self._measure_all, self._model = problem, measure_all, build_model(problem)
        state = state or {"seed": int(rng.integers(2**32))}

        def stored(name: str, width: int) -> Floats:
            return np.array(state.get(name, []), dtype=float).reshape(-1, width)

        self._seed = int(state["seed"])
        self._rows = stored("rows", 5)  # cell, plate, mean, count, squares
        self._forecasts = stored("forecasts", 3)  # cell, mean, SD
        self._surprises = stored("surprises", 1).ravel()
        # the chains' states, how many rows they had met, and the same once the current look is counted
        self._starts, self._next = (np.array(state.get(name, []), dtype=float) for name in ("starts", "next"))
        self._met = int(state.get("met", 0))
        self._cached: Look | None = None
        self._outlook: Outlook | None = None

    def state(self) -> State:
        names = ("seed", "rows", "forecasts", "surprises", "starts", "next", "met")
        return {name: getattr(self, f"_{name}") for name in names}

    def observe(self, results: Results) -> None:
        if not len(results.cells):
            return
        if len(self._rows) + len(results.cells) > MAX_RESULTS:
            raise LimitError(f"the posterior strategy takes up to {MAX_RESULTS:,} results")
        if self._next.size:
            self._starts, self._next, self._met = self._next, np.zeros(0), len(self._rows)
        if not results.past:
            self._note_surprises(results)
        plates = np.full(len(results.cells), -1) if results.plates is None else results.plates
        rows = np.column_stack([results.cells, plates, results.means, results.counts, results.squares])
        rows = np.vstack([self._rows, rows])
        self._rows, self._cached, self._outlook = rows[np.lexsort(rows.T[2::-1])], None, None

    def verdict(self) -> Verdict:
        candidates, text = self._problem.candidates, advice.assumptions(self._problem, self._counts())
        if not len(self._rows):
            return Verdict(candidates.argmax(axis=1), candidates.sum(axis=1) == 1, "model-based", text)
        look = self._look()
        warnings = (*advice.surprise_warnings(self._surprises), *advice.warnings(look, self._rows[:, 2]))
        return Verdict(look.answers, look.settled, "model-based", text, warnings)

    def outlook(self) -> Outlook | None:
        if self._outlook is None and not self._is_opening():
            self._outlook = advice.outlook(self._look())
        return self._outlook

    def estimates(self) -> Estimates:
        if not len(self._rows):
            return Estimates(*np.full((4, *self._problem.candidates.shape), np.nan))
        return self._look().estimates

    def plan(self, limit: int | None, pending: Request) -> Request:
        return self.plan_within(limit, pending, self._problem.measurable)

    def plan_within(self, limit: int | None, pending: Request, allowed: Bools) -> Request:
        problem, size = self._problem, BATCH if limit is None else limit
        rng = np.random.default_rng([self._seed, len(self._rows), pending.total, 1])
        waiting = pending.to_counts(problem.measurable.size).reshape(problem.measurable.shape)
        if not problem.question.repeats:
            allowed = allowed & (self._counts() + waiting == 0)
            size = min(size, int(allowed.sum()), MAX_BATCH)
        if not (wells := min(size, MAX_BATCH)) or not allowed.any():
            return Request()
        if self._is_opening():
            chosen = opening(problem, allowed, (self._counts() + waiting).ravel(), wells, rng)
        else:
            chosen = fill(self._look(), allowed, wells, waiting, rng)
            self._next, cells = self._look().chains.states, np.unique(chosen)
            earlier = self._forecasts[np.isin(self._forecasts[:, 0], np.setdiff1d(pending.cells, cells))]
            self._forecasts = np.vstack([earlier, np.column_stack([cells, *self._look().forecast(cells)])])
        cells, place = np.unique(chosen, return_inverse=True)
        repeats = float(size // wells) + (np.arange(len(chosen)) < size % wells)  # in a larger plate
        return Request(cells, np.bincount(place, repeats).astype(float), each_well=True)

    def _counts(self) -> Floats:
        mask = self._problem.measurable
        counts = np.bincount(self._rows[:, 0].astype(np.int64), self._rows[:, 3], mask.size)
        return np.asarray(counts, dtype=float).reshape(mask.shape)

    def _is_opening(self) -> bool:
        return bool(self._rows[:, 3].sum() < min(OPENING, self._problem.measurable.sum()))

    def _note_surprises(self, results: Results) -> None:
        _, forecast, told = np.intersect1d(self._forecasts[:, 0], results.cells, return_indices=True)
        _, means, sds = self._forecasts[forecast].T
        surprises = np.append(self._surprises, (results.means[told] - means) / sds)
        self._surprises = surprises[-max(RECENT, len(told)) :]

    def _look(self) -> Look:
        if self._cached is None:
            cells, plates, means, counts, squares = self._rows.T.copy()
            plates = np.where(plates < 0, -1, plates).astype(np.int64)
            wells = Results(cells.astype(np.int64), counts, means, squares, plates)
            rng, fresh = np.random.default_rng([self._seed, len(cells)]), 1 - self._met / len(cells)
            self._cached = Look(
                self._problem, self._model, wells, self._starts, fresh, self._measure_all, rng
            )
        return self._cached
