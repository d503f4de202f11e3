"""One task as a set of draws sees it: who leads, who might beat the leader, and how often."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from goblin.inference.posterior.tables import Draws, Table
from goblin.problem.arrays import Floats, Ints

SHORTLIST = 5_000  # pairs whose draws are kept; the others count only through each draw's best value
FINALISTS = 24


def blocks(pairs: Ints) -> Iterator[Ints]:
    for start in range(0, len(pairs), SHORTLIST):
        yield pairs[start : start + SHORTLIST]


@dataclass(frozen=True, eq=False)
class Survey:
    """`pairs` are the shortlisted candidates, `values` their draws, and `top` each draw's best value."""

    pairs: Ints
    values: Table
    top: Floats
    margin: float
    highest: int  # the pair of highest mean: the best guess before confidence is reached
    surest: int  # the pair most often right

    @classmethod
    def of(cls, draws: Draws, task: int, candidates: Ints, margin: float) -> "Survey":
        top, hopes, values = np.full(len(draws), -np.inf), [], np.zeros((0, 0), dtype=np.float32)
        for block in blocks(candidates):
            values = draws.table(task, block)
            top = np.maximum(top, values.max(axis=0))
            if len(candidates) > SHORTLIST:
                hopes.append(values.mean(axis=1) + 2 * values.std(axis=1))
        if hopes:
            hope = np.concatenate(hopes)
            hope[np.isin(task * draws.model.sizes[-1] + candidates, draws.best_measured(task, FINALISTS))] = (
                np.inf
            )
            candidates = np.sort(candidates[np.argpartition(-hope, SHORTLIST)[:SHORTLIST]])
            values = draws.table(task, candidates)
        finalists = np.argsort(-values.mean(axis=1), kind="stable")[:FINALISTS]
        surest = finalists[(values[finalists] >= top - margin).mean(axis=1).argmax()]
        return cls(candidates, values, top, margin, int(candidates[finalists[0]]), int(candidates[surest]))

    def draws_of(self, pair: int) -> Table:
        return np.asarray(self.values[np.searchsorted(self.pairs, pair)])

    def risk(self, pair: int) -> float:
        return float(np.mean(self.draws_of(pair) < self.top - self.margin))

    def contenders(self) -> Ints:
        """The likeliest to be the very best, in order: up to five, each with a chance of 1% or more."""
        wins = (self.values >= self.top).mean(axis=1)
        order = np.argsort(-wins, kind="stable")[:5]
        return np.asarray(self.pairs[order[wins[order] >= 0.01]])

    @property
    def leader(self) -> int:
        """Whom to measure against: while all are unlikely, probability favours the merely uncertain."""
        return self.surest if self.risk(self.surest) < 0.5 else self.highest
