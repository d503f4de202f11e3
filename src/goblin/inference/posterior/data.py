"""Wells as the sampler sees them: standardised, grouped by cell, and without the wild ones."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from goblin.problem.arrays import Bools, Floats, Ints
from goblin.problem.observations import Results
from goblin.problem.problem import Problem

WILD = 5.0  # noise SDs from its cell's median, beyond which a well is set aside
QUIET = 1e-3  # the least noise, in standardised units; the sampler cannot move at exactly none


class Data(NamedTuple):
    """Measured cells in order, and *rows*: the wells of one cell on one plate."""

    cells: Ints
    items: Ints  # axis × cell
    bounds: Ints  # task m's cells are bounds[m]:bounds[m + 1]
    counts: Floats
    levels: Floats  # each cell's mean, clipped, on which its noise may depend
    row_cells: Ints
    row_plates: Ints  # -1 for no offset
    row_counts: Floats
    row_means: Floats
    squares: Floats  # of each cell's wells about their rows' means
    plates: int
    noise: float  # as stated, or 0
    low: float
    high: float
    near_bound: bool
    binary: bool


@dataclass(frozen=True)
class Units:
    """A value on the working scale is shift + unit·(standardised value)."""

    shift: float
    unit: float
    binary: bool = False

    @classmethod
    def of(cls, problem: Problem, wells: Results) -> "Units":
        """From the cells' medians. The unit is at least 5 tolerances, or a flat plate would end a screen."""
        question, given = problem.question, problem.question.from_working(wells.means)
        zeros_and_ones = len(given) and np.isin(given, (0, 1)).all() and not wells.squares.any()
        if zeros_and_ones and question.tolerance < 1 and question.noise != 0 and _plain(problem):
            return cls(0.0 if question.goal == "max" else -1.0, 1.0, binary=True)
        means = pd.Series(wells.means).groupby(wells.cells).median().to_numpy()
        shift = 0.0 if question.model == "exact" or not len(means) else float(means.mean())
        spread = math.sqrt(np.mean((means - shift) ** 2)) if len(means) else 0.0
        spread = spread if spread > 1e-12 * abs(shift) else 0.0
        return cls(shift, max(spread, 5 * question.margin, question.noise or 0.0) or 1.0)

    def standardised(self, values: Floats) -> Floats:
        """Rounded, so that other units give the same numbers to the last bit, and so the same chain."""
        return np.round((values - self.shift) / self.unit, 7) + 0.0

    def scaled(self, size: float) -> float:
        return float(f"{size / self.unit:.7g}")


def _plain(problem: Problem) -> bool:
    return problem.question.transform is None and problem.question.model == "flexible"


def believable(problem: Problem, wells: Results) -> Bools:
    """False for a well far from the others of its cell. Of two that disagree the higher is kept.

    That is the optimistic choice: if it matters the cell is measured again, and a third well decides.
    """
    table = pd.DataFrame({"cell": wells.cells, "value": wells.means})
    groups = table.groupby("cell")["value"]
    steps = groups.diff().abs().dropna()
    sd = max(problem.question.noise or 0.0, float(steps.median()) / 0.954 if len(steps) >= 8 else 0.0)
    if sd == 0:
        return np.ones(len(table), dtype=bool)
    size = groups.transform("size")
    away = (table["value"] - groups.transform("median").where(size > 2, groups.transform("max"))).abs()
    own = (away.groupby(table["cell"]).transform("median") / 0.675).where(size >= 4, 0.0)
    allowed = WILD * np.maximum(sd, own) * np.where(size == 2, math.sqrt(2), 1.0)
    return np.asarray((away <= allowed) | (wells.counts > 1))


def prepare(problem: Problem, wells: Results, units: Units) -> Data:
    question, (tasks, n1, n2) = problem.question, problem.shape
    plates = (
        np.full(len(wells.cells), -1)
        if wells.plates is None or units.binary or question.model == "exact"
        else wells.plates
    )
    count = int(plates.max(initial=-1)) + 1
    keys, row = np.unique(wells.cells * (count + 1) + plates + 1, return_inverse=True)
    values, row_counts = units.standardised(wells.means), np.bincount(row, wells.counts).astype(float)
    row_means = np.bincount(row, wells.counts * values) / row_counts
    cells, row_cells = np.unique(keys // (count + 1), return_inverse=True)
    squares = wells.counts * (values - row_means[row]) ** 2 + np.round(wells.squares / units.unit**2, 9)
    counts = np.bincount(row_cells, row_counts).astype(float)
    means = np.bincount(row_cells, row_counts * row_means) / counts
    task, left, right = np.unravel_index(cells, (tasks, n1, n2))
    low, high = units.standardised(np.array(question.limits))
    noise = 0.0 if question.noise is None else max(units.scaled(question.noise), QUIET)
    reach = 4 * (noise or 0.5)
    return Data(
        cells,
        np.array([task, left, right, left * n2 + right]),
        np.searchsorted(task, np.arange(tasks + 1)),
        counts,
        np.clip(means, -2.5, 2.5),
        row_cells,
        keys % (count + 1) - 1,
        row_counts,
        row_means,
        np.bincount(row_cells[row], squares).astype(float),
        count,
        noise,
        float(low),
        float(high),
        near_bound=bool(((means < low + reach) | (means > high - reach)).any()),
        binary=units.binary,
    )
