"""Changes of basis for one side's features. None of them changes which means are linear in them."""

import numpy as np

from goblin.problem.arrays import Floats

RANK_CUTOFF = 1e-9  # a singular value below this share of the largest is rounding error


def standardise(features: Floats) -> Floats:
    """Give each column mean 0 and SD 1, and drop the constant ones."""
    spread = features.std(axis=0)
    varies = spread > 1e-12 * np.abs(features).max(axis=0)
    return np.asarray((features - features.mean(axis=0))[:, varies] / spread[varies])


def whiten(features: Floats) -> Floats:
    """Orthogonal columns of equal length with the same span, and rows of mean squared length 1.

    Columns are brought to one length first, so that a feature in small units is not taken for zero.
    Features that are all zero become a single zero column.
    """
    lengths = np.linalg.norm(features, axis=0)
    if not lengths.any():
        return np.zeros((len(features), 1))
    vectors, values, _ = np.linalg.svd(features[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    basis = vectors[:, values > RANK_CUTOFF * values[0]]
    return np.asarray(basis * np.sqrt(len(basis) / basis.shape[1]))


def reduce_to_span(features: Floats) -> Floats:
    """Rotate away the columns that add nothing, keeping every length and angle between rows."""
    rank = whiten(features).shape[1]
    if rank == features.shape[1]:
        return features
    return np.asarray(features @ np.linalg.svd(features, full_matrices=False)[2][:rank].T)
