"""What answers a request when the truth is known."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from goblin.problem.arrays import Floats
from goblin.problem.errors import LimitError
from goblin.problem.observations import Request, Results

MAX_SINGLE_WELLS = 20_000_000  # in one request for each well's own value


class Laboratory(Protocol):
    """A frozen record of how wells err. Write another for wild wells, plate offsets or 0/1 outcomes."""

    def measure(self, truth: Floats, request: Request, plate: int, rng: np.random.Generator) -> Results:
        """Answer every well of one plate. `truth` is the tasks × pairs table of true means."""


@dataclass(frozen=True)
class Gaussian:
    """Independent normal errors. A cell's mean and squares are drawn directly, at any count."""

    noise: float

    def measure(self, truth: Floats, request: Request, plate: int, rng: np.random.Generator) -> Results:
        if request.each_well:
            if request.total > MAX_SINGLE_WELLS:
                raise LimitError(
                    f"the strategy wants the separate values of {request.total:,} wells at once; "
                    f"the limit is {MAX_SINGLE_WELLS:,}, so set a budget"
                )
            cells, counts = request.to_wells(), np.ones(request.total)
        else:
            asked = request.counts > 0
            cells, counts = request.cells[asked], request.counts[asked].astype(float)
        means = truth.ravel()[cells] + self.noise * rng.standard_normal(len(cells)) / np.sqrt(counts)
        squares = 2 * self.noise**2 * rng.standard_gamma((counts - 1) / 2)  # σ²·χ² on n − 1 degrees
        return Results(cells, counts, means, squares, np.full(len(cells), plate))
