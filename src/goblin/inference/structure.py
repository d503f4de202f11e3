"""How much of each task's Θ can lie outside the estimated subspaces, and the ridge that follows.

This is practical GOBLIN's stage 1. In rotated coordinates every entry gets a variance: infinite in the
tangent space, second order in the estimation error outside it, and first order where only one side
leaves the shared space. With values in noise SDs and penalty 1/variance, the ridge's usual width covers
noise and bias together. The variances are approximations, so nothing built on them is proven.
"""

from dataclasses import dataclass

import numpy as np

from goblin.inference.extractors import Sketch, Spectrum, spectra
from goblin.inference.low_rank import signal_strengths, tangent_error
from goblin.inference.rotation import MAX_ENTRIES, rotated_ridge, split_table
from goblin.problem.arrays import Floats
from goblin.problem.covariance import Ridge


@dataclass(frozen=True)
class Beliefs:
    """What the user vouches for, the intervals' width in SDs, and whether lone pairs may stand out."""

    rank: int | None
    latent: tuple[int, int] | None
    multiple: float
    cautious: bool

    @property
    def tail(self) -> float:
        """At this level a product of two Gaussians reaches as far as one of this times the variance."""
        return self.multiple**2 / 4

    def unseen(self, dims: tuple[int, int], variance: float, tasks: int = 1) -> float:
        """The variance to allow an entry for a component just too weak to be detected."""
        energy = 2 * variance * float(np.sqrt(dims[0] * dims[1]))
        spread = energy / (dims[0] * dims[1])
        # when cautious, all of it may sit on a single pair
        return max(spread, energy / self.multiple**2) if self.cautious else spread / float(np.sqrt(tasks))

    def surplus(self, entries: Floats, variance: float) -> float:
        """The variance to allow for entries that should be noise and are clearly larger."""
        if not entries.size:
            return 0.0
        excess = np.mean(entries**2) - variance * (1 + 3 * np.sqrt(2 / entries.size))
        return self.tail * max(float(excess), 0.0)


class Structure:
    """The shared spaces (everything, for a lone task or when none shows) and each task's place in them."""

    def __init__(self, tasks: list[Sketch], beliefs: Beliefs) -> None:
        self.tasks, self._beliefs = tasks, beliefs
        self.dims = self.sizes = (tasks[0].theta.shape[0], tasks[0].theta.shape[1])
        self.bases = (np.eye(self.dims[0]), np.eye(self.dims[1]))
        self._sides: tuple[Spectrum, Spectrum] | None = None
        if len(tasks) > 1:
            left, right = sides = spectra(tasks)
            if left.clear and right.clear:
                most = beliefs.latent or self.dims
                self._sides, self.bases = sides, (left.basis, right.basis)
                self.sizes = (min(left.clear, most[0]), min(right.clear, most[1]))

    def rank(self, task: int) -> int:
        return len(self._core(task)[2])

    def ridge(self, task: int, shrink: float = 1.0, useless: float = np.inf) -> Ridge | None:
        """The task's penalty, if stage 1's variance were `shrink` times what it is.

        None if no entry's variance is below `useless`, or if the ridge is too large to design with.
        """
        left, right, strengths = self._core(task)
        turned = left.T @ self.tasks[task].theta @ right
        seen, (k1, k2), rank = self.tasks[task].variance, self.sizes, len(strengths)
        beliefs, variance = self._beliefs, shrink * seen
        table = np.full(self.dims, np.inf)
        if rank:
            beyond = beliefs.tail * tangent_error(strengths, self.sizes, variance)
            beyond += beliefs.surplus(turned[rank:k1, rank:k2], seen)
            beyond += 0.0 if rank == beliefs.rank else beliefs.unseen(self.sizes, variance)
            table[:k1, :k2] = split_table(self.sizes, rank, np.inf, beyond)
        if self._sides is not None:
            leaks = [side.leak(size, shrink) for side, size in zip(self._sides, self.sizes, strict=True)]
            energy = turned[:k1, :k2] ** 2 + variance
            table[k1:, :k2] = 1.5 * leaks[0] * energy.sum(axis=0)
            table[:k1, k2:] = 1.5 * leaks[1] * energy.sum(axis=1)[:, None]
            table[k1:, k2:] = beliefs.tail * leaks[0] * leaks[1] * energy.sum()
            unseen = (
                0.0 if self.sizes == beliefs.latent else beliefs.unseen(self.dims, variance, len(self.tasks))
            )
            for block in (np.s_[k1:, :k2], np.s_[:k1, k2:], np.s_[k1:, k2:]):
                table[block] += unseen + beliefs.surplus(turned[block], seen)
            if k1 < self.dims[0] and k2 < self.dims[1]:
                table = np.maximum(table, table[-1, -1])  # the largest block is the ridge's level
        if table.min() >= useless or np.count_nonzero(table > table.min()) * table.size > MAX_ENTRIES:
            return None
        return rotated_ridge(left, right, 1 / table)

    def _core(self, task: int) -> tuple[Floats, Floats, Floats]:
        """Bases that start with the task's singular vectors within the shared spaces, and its strengths."""
        (k1, k2), sketch = self.sizes, self.tasks[task]
        left, right = self.bases[0].copy(), self.bases[1].copy()
        u, singular, vt = np.linalg.svd(left[:, :k1].T @ sketch.theta @ right[:, :k2])
        left[:, :k1], right[:, :k2] = left[:, :k1] @ u, right[:, :k2] @ vt.T
        return left, right, signal_strengths(singular[: self._beliefs.rank], self.sizes, sketch.variance)
