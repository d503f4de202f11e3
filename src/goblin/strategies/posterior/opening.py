"""The first wells, before there is anything to learn from."""

import numpy as np

from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.problem import Problem

POOL = 20_000  # cells to choose among
REPEAT = 6  # when the noise is unknown, every sixth well repeats the one before


def opening(problem: Problem, allowed: Bools, counts: Floats, wells: int, rng: np.random.Generator) -> Ints:
    """Spread wells evenly over tasks, rows and columns, given the `counts` already measured or pending."""
    pool = np.flatnonzero(allowed)
    pool = rng.choice(pool, min(len(pool), max(POOL, wells)), replace=False)
    grid, places = counts.reshape(problem.shape), np.unravel_index(pool, problem.shape)
    crowding = 1e6 * counts.ravel()[pool]
    for axis, place in enumerate(places):
        crowding += np.moveaxis(grid, axis, 0).sum(axis=(1, 2))[place]
    chosen: list[int] = []
    for well in range(int(counts.sum()), int(counts.sum()) + wells):
        if problem.question.noise is None and well % REPEAT == REPEAT - 1 and chosen:
            chosen.append(chosen[-1])
            continue
        pick = int(crowding.argmin())
        chosen.append(int(pool[pick]))
        crowding[pick] += 1e6
        for place in places:
            crowding += place == place[pick]
    return np.array(chosen, dtype=np.int64)
