"""Filling a plate: duties first; then, across tasks, whichever well is worth most."""

import heapq

import numpy as np

from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.observations import Request
from goblin.strategies.posterior.look import Look
from goblin.strategies.posterior.plate import Planner

MAX_PENDING = 1536  # wells of one task that are planned around; more are sampled


def fill(look: Look, allowed: Bools, wells: int, waiting: Floats, rng: np.random.Generator) -> Ints:
    """The cell of each well, among those `allowed`. `waiting` counts each cell's pending wells."""
    problem = look.problem
    # Coverage waits until the model is nearly sure, since its own wells may show that none is needed.
    unseen = look.uncovered & allowed & (waiting == 0) & (look.risks <= 2 * problem.risk)[:, None]
    duties = [
        Request.from_counts(allowed * (look.owed - waiting)).to_wells(),
        rng.permutation(np.flatnonzero(unseen)),
    ]
    chosen = np.concatenate(duties)[:wells].tolist()
    taken = waiting + np.bincount(chosen, minlength=waiting.size).reshape(waiting.shape)
    planners: dict[int, Planner] = {}
    queue: list[tuple[float, int, int]] = []

    def offer(task: int) -> None:
        if planners[task].is_spent:
            return
        pair, worth = planners[task].best()
        needed = planners[task].risk > look.allowed[task] / 2 and not look.settled[task]
        heapq.heappush(queue, (-worth * (1 if needed else 1e-3), task, pair))

    def admit() -> None:
        task = riskiest.pop(0)
        before = Request.from_counts(taken[task]).portion(MAX_PENDING, rng).to_wells()
        planners[task] = Planner(look.draws, task, look.survey(task), free[task], wells, before, rng)
        offer(task)

    free = allowed & (problem.question.repeats | (taken == 0))
    riskiest = [task for task in np.argsort(-look.risks, kind="stable").tolist() if free[task].any()]
    for _ in range(min(wells - len(chosen), max(wells // 2, 1), len(riskiest))):
        admit()
    while len(chosen) < wells and (queue or riskiest):
        if not queue:
            admit()
            continue
        _, task, pair = heapq.heappop(queue)
        chosen.append(task * problem.measurable.shape[1] + pair)
        planners[task].take(pair)
        if not problem.question.repeats:
            planners[task].bar(pair)
        offer(task)
    return np.array(chosen, dtype=np.int64)
