"""Choosing wells for what they teach about the answer.

Each challenger w carries a share of the leader's risk. A well is worth the sum over challengers of that
share times the part of the variance of (w - leader) that the well would remove. This is the XY
criterion with the posterior's covariance and weights, solved one well at a time, so the best well may
be a pair that could never win. Chosen and pending wells update the covariance, as their values need not.
"""

import numpy as np

from goblin.inference.posterior.tables import Draws
from goblin.problem.arrays import Bools, Floats, Ints
from goblin.strategies.posterior.survey import Survey

CHALLENGERS, INFORMANTS = 192, 96  # pairs kept for their risk, and for what they say of others
OPTIONS = 10_000  # measurable pairs looked at; a larger grid is sampled
BLUR = 8.0  # over the number of draws: a squared correlation that Monte Carlo error alone can show
DECAY = 1.5  # a challenger's risk falls as this power of its remaining variance


class Planner:
    """One task's wells, in order of worth."""

    def __init__(
        self,
        draws: Draws,
        task: int,
        survey: Survey,
        measurable: Bools,
        wells: int,
        taken: Ints,
        rng: np.random.Generator,
    ) -> None:
        leader = survey.leader
        threats = _threats(draws, task, survey)
        kept = np.argsort(-threats, kind="stable")[: max(CHALLENGERS, 2 * wells)]
        options = np.flatnonzero(measurable)
        if len(options) > OPTIONS:
            options = np.union1d(rng.choice(options, OPTIONS // 2), survey.pairs[measurable[survey.pairs]])
        self._blur = BLUR / len(draws)
        informants = self._informants(
            draws, task, options, leader, survey.pairs[kept[:64]], threats[kept[:64]]
        )
        if (
            len(options) > len(informants) and measurable[survey.pairs[kept]].sum() < wells
        ):  # room for a full plate
            informants = np.concatenate([informants, rng.permutation(options)[:wells]])
        self.pairs = np.unique(np.concatenate([survey.pairs[kept], informants, taken, [leader]]))
        self._leader, self._allowed = int(np.searchsorted(self.pairs, leader)), measurable[self.pairs]
        self._risks = np.zeros(len(self.pairs), dtype=np.float32)
        self._risks[np.searchsorted(self.pairs, survey.pairs[kept])] = threats[kept]
        self._beyond = float(threats.sum() - threats[kept].sum())

        centres, values = draws.table(task, self.pairs, without_residual=True), draws.table(task, self.pairs)
        means, own = values.mean(axis=1), np.mean((values - centres) ** 2, axis=1)
        self._noise = draws.noise(means).astype(np.float32) ** 2
        centres -= centres.mean(axis=1, keepdims=True)
        self._covariance = centres @ centres.T / np.float32(len(draws))
        shared, spread = self._covariance.diagonal().copy(), self._spread()
        self._covariance[np.diag_indices(len(own))] += own
        self._sampled = (shared / (shared + own + 1e-20), spread / (self._spread() + 1e-20))
        for pair in taken:
            self.take(int(pair))

    @property
    def risk(self) -> float:
        """What is expected to remain once the wells taken so far come back as predicted."""
        return float(self._risks.sum()) + self._beyond

    def best(self) -> tuple[int, float]:
        """The next well's pair, and its worth."""
        covariance, variance = self._covariance, self._covariance.diagonal()
        rivals = np.flatnonzero(self._risks > 1e-3 * self._risks.max())
        removed = (covariance[rivals] - covariance[self._leader]) ** 2 / self._spread()[rivals, None]
        removed -= np.outer(self._blur * self._sampled[1][rivals], self._sampled[0] * variance)
        worth = self._risks[rivals] @ np.maximum(removed, 0) / (variance + self._noise)
        # Where nothing can be learned about the answer, go where least is known.
        place = int(np.where(self._allowed, worth + 1e-12 * variance / (variance + self._noise), -1).argmax())
        return int(self.pairs[place]), float(worth[place])

    @property
    def is_spent(self) -> bool:
        return not self._allowed.any()

    def bar(self, pair: int) -> None:
        self._allowed[np.searchsorted(self.pairs, pair)] = False

    def take(self, pair: int) -> None:
        place, before = int(np.searchsorted(self.pairs, pair)), self._spread()
        column = self._covariance[place] / np.sqrt(
            max(self._covariance[place, place], 0) + self._noise[place]
        )
        self._covariance -= np.outer(column, column)
        self._risks *= np.minimum(self._spread() / before, 1) ** DECAY
        self._risks /= max(float(self._risks.max()), 1e-30) if self._risks.max() < 1e-20 else 1

    def _spread(self) -> Floats:
        """The variance of each pair less the leader."""
        variance = self._covariance.diagonal()
        spread = variance + variance[self._leader] - 2 * self._covariance[self._leader]
        return np.asarray(np.maximum(spread, 1e-6 * (variance + variance[self._leader]) + 1e-20))

    def _informants(
        self, draws: Draws, task: int, options: Ints, leader: int, rivals: Ints, threats: Floats
    ) -> Ints:
        """The pairs whose structure says most about the main challengers."""
        if len(options) <= INFORMANTS:
            return options
        centres = draws.table(task, options, without_residual=True)
        centres -= centres.mean(axis=1, keepdims=True)
        gaps = draws.table(task, rivals, without_residual=True) - draws.table(task, np.array([leader]))
        gaps -= gaps.mean(axis=1, keepdims=True)
        gaps /= np.linalg.norm(gaps, axis=1, keepdims=True) + 1e-20
        variance = np.einsum("ij,ij->i", centres, centres)
        removed = np.maximum((centres @ gaps.T) ** 2 - self._blur * variance[:, None], 0) @ threats
        worth = removed / (variance + len(draws) * draws.noise(np.zeros(1)) ** 2)
        return options[np.argsort(-worth, kind="stable")[:INFORMANTS]]


def _threats(draws: Draws, task: int, survey: Survey) -> Floats:
    """Each candidate's share of the leader's risk. A draw's risk is divided among those that cause it."""
    lead = survey.draws_of(survey.leader).astype(float)
    # While the leader is weak, near rivals count too: that finds good pairs sooner than chasing long shots.
    bar = lead + (1 - 2.5 * survey.risk(survey.leader)) * survey.margin
    chances = draws.chances(task, survey.pairs, bar)
    chances /= np.maximum(chances.sum(axis=0), 1)
    threats = chances.mean(axis=1).astype(float)
    # Draws rarely show a close rival winning, yet it is the next thing to check.
    gaps = survey.values - lead.astype(np.float32)
    lags = (survey.margin - gaps.mean(axis=1)) / (gaps.std(axis=1) + 1e-9)
    close = np.exp(-0.5 * np.minimum(np.maximum(lags, 0) ** 2 - max(lags.min(), 0) ** 2, 60))
    close[survey.pairs == survey.leader] = 0
    return np.asarray(threats + 1e-3 * close / max(close.sum(), 1e-30))
