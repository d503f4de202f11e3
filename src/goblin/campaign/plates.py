"""From a strategy's counts to numbered wells. Strategies know nothing of wells."""

import numpy as np
import pandas as pd

from goblin.problem.arrays import Ints
from goblin.problem.errors import GoblinError, LimitError
from goblin.problem.observations import Request
from goblin.problem.problem import Problem
from goblin.strategies.protocol import Run

MAX_WELLS = 1_000_000  # rows of one plate


def next_request(run: Run, problem: Problem, size: int | None, pending: Request, samples: int) -> Request:
    """Up to `size` wells (None: the run's own batch) within what is left of the budget."""
    budget = problem.question.budget
    room = None if budget is None else int(budget) - samples - pending.total
    if (room is not None and room <= 0) or run.verdict().done:
        return Request()
    limit = size if size is None or room is None else min(size, room)
    request = run.plan(limit, pending)
    if limit is None and room is not None and request.total > room:
        limit = room
        request = run.plan(limit, pending)
    _check(request, problem, limit)
    if request.total == 0 and pending.total == 0 and not run.verdict().done:
        raise GoblinError("the strategy has no answer, waits for nothing and asks for nothing")
    return request


def _check(request: Request, problem: Problem, limit: int | None) -> None:
    """A user's own strategy may break the protocol, and a laboratory must not pay for that."""
    cells, counts = np.asarray(request.cells), np.asarray(request.counts)
    if not (np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts))).all():
        raise GoblinError("the strategy asked for a number of wells that is not a whole number, 0 or more")
    if limit is not None and request.total > limit * (1 + 1e-12):  # large counts are rounded floats
        raise GoblinError(f"the strategy asked for {request.total:,} wells when the limit was {limit:,}")
    if len(cells) and not (
        ((cells >= 0) & (cells < problem.measurable.size)).all() and problem.measurable.flat[cells].all()
    ):
        raise GoblinError("the strategy asked for a pair that cannot be measured")


def deal(request: Request, seed: int, plate: int) -> Ints:
    """The cell of each well, shuffled so that drift across a plate favours no pair."""
    if request.total > MAX_WELLS:
        raise LimitError(
            f"this batch has {request.total:,} wells, and one plate is limited to {MAX_WELLS:,}; "
            "pass a smaller plate size, as in ask(96)"
        )
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(plate,)))
    return rng.permutation(request.to_wells()).astype(np.int64)


def plate_table(problem: Problem, wells: Ints, first_trial: int) -> pd.DataFrame:
    table = problem.labels(wells)
    table.insert(0, "trial", np.arange(first_trial, first_trial + len(wells)))
    return table
