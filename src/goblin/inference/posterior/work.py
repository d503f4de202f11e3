"""What a chain keeps for each measured cell while it runs. It is rebuilt from the state, never stored."""

from typing import NamedTuple

import numpy as np

from goblin.inference.posterior.data import Data
from goblin.inference.posterior.model import CENTRES, END, Model
from goblin.problem.arrays import Floats, Ints


class Work(NamedTuple):
    slots: Floats  # slot × cell: the value of that slot's column at the cell
    structure: Floats  # the sum of the terms
    latent: Floats  # structure plus residual
    means: Floats  # of the wells, less their plates' offsets
    variances: Floats  # of those means
    targets: Floats  # what the structure is fitted to: the means, or the latent values under a link
    blur: Floats  # the targets' variance about the latent values
    scales: Floats  # of the residuals
    kinds: Ints  # their mixture components
    weights: Floats
    errors: Floats
    loads: Floats
    spare: Floats
    truths: Floats  # the cells' means in the current draw
    offsets: Floats  # one for each plate: the end of the state itself
    stats: Floats  # 4 × item
    gram: Floats  # 2 × feature × feature, with the right-hand side in an extra row
    weighted: Floats  # item


def new_work(model: Model, data: Data, state: Floats) -> Work:
    n, width, items = len(data.cells), model.features.shape[1], int(model.sizes[model.axis].max())
    a, b, c, d, e, f, g, h, i, j, k, m = (np.zeros(n) for _ in range(12))
    return Work(
        np.ones((model.slot.max() + 1, n)),
        *(a, b, c, d, e, f, g),
        np.zeros(n, dtype=np.int64),
        *(h, i, j, k, m),
        state[model.places[END] :],
        np.zeros((4, max(items, *model.sizes[:3], data.plates, len(CENTRES)))),
        np.zeros((2, width + 1, width)),
        np.zeros(model.features.shape[2]),
    )
