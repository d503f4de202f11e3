"""The run of a phased strategy: it hands stages out, takes results in, and closes phases."""

from collections.abc import Callable

import numpy as np

from goblin.inference.least_squares import pooled
from goblin.problem.errors import LimitError
from goblin.problem.observations import Request, Results, Tally
from goblin.problem.problem import Problem
from goblin.strategies.assumptions import checked_verdict
from goblin.strategies.phased.board import Board
from goblin.strategies.phased.method import Method, Stage
from goblin.strategies.phased.pilot import pilot_scale, pilot_wells
from goblin.strategies.protocol import State, Verdict

MAX_PAIRS = 100_000  # a task; comparing all differences takes time that grows with its square


class PhasedRun:
    def __init__(
        self,
        method: Callable[[Board], Method],
        scale: float | None,
        problem: Problem,
        rng: np.random.Generator,
        state: State | None,
    ) -> None:
        if problem.arms.size > MAX_PAIRS:
            raise LimitError(f"a phased strategy takes up to {MAX_PAIRS:,} pairs, not {problem.arms.size:,}")
        problem.require_small_dimension("a phased strategy")
        board = (
            Board.new(problem, int(rng.integers(2**32))) if state is None else Board.restore(problem, state)
        )
        self._board, self._method = board, method(board)
        self._verdict: Verdict | None = None
        if state is None:
            board.scale = scale or 0.0
            no_pilot = not self._method.needs_scale or (scale and problem.question.noise)
            board.phase = 1 if no_pilot else 0

    def plan(self, limit: int | None, pending: Request) -> Request:
        board = self._board
        while board.open_tasks and not board.planned and self._room() > 0:
            board.plate = limit or 0
            self._open_stage()
        unasked = board.owed.ravel() - pending.to_counts(board.owed.size)
        request = Request.from_counts(unasked, board.each_well)
        return request.portion(limit, self._rng(request.total))

    def observe(self, results: Results) -> None:
        board, self._verdict = self._board, None
        board.everything = board.everything.plus(results)
        if results.past or not board.planned:
            return
        board.asked, board.fresh = board.asked.plus(results), board.fresh.plus(results)
        board.latest = board.latest.plus(results)
        received = np.bincount(results.cells, results.counts, board.owed.size)
        board.owed = np.maximum(board.owed - received.reshape(board.owed.shape), 0)
        if board.each_well:
            board.wells = np.vstack(
                [board.wells, np.column_stack([results.cells, results.counts, results.means])]
            )
        if not board.owed.any():
            self._close_stage()

    def verdict(self) -> Verdict:
        if self._verdict is None:
            board, method = self._board, self._method
            answers = board.answers.copy()
            for task in board.open_tasks:
                means = pooled(
                    board.problem.arms, board.everything.counts[task], board.everything.means[task]
                )[0]
                survivors = board.survivors(task)
                answers[task] = survivors[np.nan_to_num(means[survivors], nan=-np.inf).argmax()]
            claim = Verdict(
                answers, board.answers >= 0, method.guarantee(), method.caveat(), (*method.warnings(),)
            )
            self._verdict = checked_verdict(claim, board.problem, board.everything)
        return self._verdict

    def state(self) -> State:
        return self._board.state()

    def _rng(self, salt: int) -> np.random.Generator:
        return np.random.default_rng([self._board.seed, self._board.phase, self._board.stage, salt])

    def _room(self) -> float:
        budget = self._board.problem.question.budget
        return np.inf if budget is None else float(budget - self._board.everything.counts.sum())

    def _open_stage(self) -> None:
        board = self._board
        stage = self._method.plan() if board.phase else Stage(pilot_wells(board, self._rng(0)))
        affordable = Request.from_counts(stage.counts).portion(self._room(), self._rng(1))
        board.owed = affordable.to_counts(board.owed.size).reshape(board.owed.shape)
        board.planned, board.last_stage, board.each_well = True, stage.last, stage.each_well
        board.wells, board.latest = np.zeros((0, 3)), Tally.empty(*board.active.shape)
        if not board.owed.any():
            self._close_stage()

    def _close_stage(self) -> None:
        board, self._verdict = self._board, None
        board.planned, board.stage = False, board.stage + 1
        if not board.last_stage:
            return
        achieved = 0.0
        for task in board.open_tasks if board.noise.freedom else []:
            cut = self._method.judge(task) if board.phase else Method.judge(self._method, task)
            board.active[task] = np.isin(np.arange(board.active.shape[1]), cut.survivors)
            if cut.answer is None:
                achieved = max(achieved, cut.width)
            else:
                board.answers[task] = cut.answer
        if not board.scale and board.noise.freedom:
            board.scale = pilot_scale(board, achieved)
        board.phase, board.stage, board.fresh = board.phase + 1, 0, Tally.empty(*board.active.shape)
