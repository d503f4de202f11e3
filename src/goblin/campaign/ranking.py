"""Estimates as tables in the user's ids and units."""

import numpy as np
import pandas as pd

from goblin.problem.arrays import Ints
from goblin.problem.observations import Tally
from goblin.problem.problem import Problem
from goblin.strategies.protocol import Estimates


def leaders(problem: Problem, estimates: Estimates, answers: Ints, top: int) -> Ints:
    """The cells of each task's answer and then of its other candidates, by estimate; unknown ones last."""
    cells = []
    for task, candidates in enumerate(problem.candidates):
        pairs = np.flatnonzero(candidates)
        order = np.lexsort((-estimates.mean[task, pairs], pairs != answers[task]))
        cells.append(task * len(candidates) + pairs[order[:top]])
    return np.concatenate(cells)


def estimate_table(problem: Problem, estimates: Estimates, tally: Tally, cells: Ints) -> pd.DataFrame:
    question = problem.question
    mean, lower, upper = (
        question.from_working(np.clip(table.ravel()[cells], *question.limits))
        for table in (estimates.mean, estimates.lower, estimates.upper)
    )
    if question.goal == "min":
        lower, upper = upper, lower
    return problem.labels(cells).assign(
        estimate=mean,
        lower=lower,
        upper=upper,
        n=tally.counts.ravel()[cells].astype(np.int64),
        probability=np.nan if estimates.probability is None else estimates.probability.ravel()[cells],
    )
