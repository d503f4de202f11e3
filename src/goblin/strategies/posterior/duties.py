"""Wells that must be run before a stop, whatever the model believes: each guards against one mistake."""

from dataclasses import dataclass

import numpy as np

from goblin.problem.arrays import Floats, Ints
from goblin.problem.observations import Results
from goblin.problem.problem import Problem

CONFIRMING = 3  # wells, enough to outvote a wild one
REPLICATES = 8  # degrees of freedom, for learning the noise


@dataclass(frozen=True, eq=False)
class Record:
    """One task's wells: their pairs, values (on the working scale), counts and plates."""

    pairs: Ints
    values: Floats
    counts: Floats
    plates: Ints

    @classmethod
    def of(cls, wells: Results, task: int, size: int) -> "Record":
        """`wells` must be in order of cell."""
        own = slice(*np.searchsorted(wells.cells, [task * size, (task + 1) * size]))
        assert wells.plates is not None
        return cls(wells.cells[own] - task * size, wells.means[own], wells.counts[own], wells.plates[own])

    def is_sparse(self, noise: float) -> bool:
        """Most pairs look alike to within noise, so those measured say little of where a hit might be."""
        values = self.values[np.unique(self.pairs, return_index=True)[1]]
        if len(values) < 2:
            return False
        return bool(np.mean(np.abs(values - np.median(values)) <= 2 * noise) >= 0.6)


def confirmations(
    problem: Problem, task: int, record: Record, leader: int, estimate: float, replicates: float
) -> Floats:
    """The wells still owed to each pair, for the leader and for any well that clearly beat it."""
    counts = np.bincount(record.pairs, record.counts, problem.measurable.shape[1])
    owed = np.zeros(len(counts))
    if problem.question.noise != 0 and problem.question.model == "flexible" and problem.question.repeats:
        rivals = record.pairs[record.values > estimate + problem.question.margin]
        watched = np.append(rivals[problem.candidates[task, rivals]], leader)
        owed[watched] = np.maximum(CONFIRMING - counts[watched], 0)
        plates = record.plates[record.pairs == leader]
        if len(plates) and plates.min() == plates.max() >= 0:  # one plate's offset could have made it
            owed[leader] = max(owed[leader], 1)
    owed *= problem.measurable[task]
    if problem.question.noise is None and len(record.pairs):
        again = leader if problem.measurable[task, leader] else record.pairs[0]
        owed[again] = max(owed[again], REPLICATES - replicates)
    return owed
