"""Posterior draws of the cells' means, for any cells, without holding a table for every draw."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from goblin.inference.posterior.chain import Chains
from goblin.inference.posterior.compiled import compiled
from goblin.inference.posterior.data import Data
from goblin.inference.posterior.link import bend, link_of, unbend
from goblin.inference.posterior.mixture import component
from goblin.inference.posterior.model import (
    CENTRES,
    FAILURE,
    ITEM_SPREADS,
    LEFT_SPREAD,
    NOISE,
    NOISE_SLOPE,
    PAIR,
    SHARED,
    SINGLE,
    SPREADS,
    TASK,
    TASK_RESIDUALS,
    WEIGHTS,
    Model,
)
from goblin.inference.posterior.wells import noise_at
from goblin.problem.arrays import Floats, Ints

Table = NDArray[np.float32]  # pairs × draws

_NORMAL = ndtri((np.arange(2**14) + 0.5) / 2**14)
_GRID = np.arange(-16, 32, 1 / 16)  # of residuals in units of their scale, at which the tail is tabulated


class Draws:
    """The chains' next draws, in chain order and in standardised units."""

    def __init__(self, chains: Chains, burn: int, thin: int, each: int) -> None:
        model, data = self.model, self.data = chains.model, chains.data
        self.chains = len(chains.states)
        self.states, truths = chains.advance(burn, thin, each)
        self.truths, self._key = truths.T.astype(np.float32, order="C"), int(chains.rng.integers(2**62))
        self._links = np.empty((len(self.states), 6))
        _fill_links(model, data, self.states, self._links)
        self._weights = self.states[:, model.places[WEIGHTS] :]
        self._task, self._parts = -1, tuple[Table, ...]()

    def __len__(self) -> int:
        return len(self.states)

    def single(self, which: int) -> Floats:
        return self.states[:, self.model.places[SINGLE] + which]

    def noise(self, levels: Floats) -> Floats:
        """The SD of one well at each level, by the middle of the posterior."""
        if self.data.binary:
            return np.sqrt(np.clip(levels * (1 - levels), 0.02, None))
        raw, slope = np.median(self.single(NOISE)), np.median(self.single(NOISE_SLOPE))
        grid = np.linspace(-2.5, 2.5, 11)
        return np.interp(levels, grid, [noise_at(self.data.noise, raw, slope, level) for level in grid])

    def best_measured(self, task: int, count: int) -> Ints:
        """The task's measured cells of highest mean."""
        own = slice(*self.data.bounds[task : task + 2])
        return self.data.cells[own][np.argsort(-self.truths[own].mean(axis=1), kind="stable")[:count]]

    def table(self, task: int, pairs: Ints, without_residual: bool = False) -> Table:
        """The pairs' means. Measured pairs keep their residual in any case."""
        out = np.empty((len(pairs) + 2, len(self)), dtype=np.float32)  # the last rows are room to work in
        cumulative = np.cumsum(self._weights, axis=1)
        key = -1 if without_residual or not self.model.has_residual else self._key + task
        _fill(*self._view(task, pairs), cumulative, _NORMAL, key, out)
        return out[:-2]

    def chances(self, task: int, pairs: Ints, thresholds: Floats) -> Table:
        """Each pair's chance of exceeding each draw's threshold, over the residuals not yet seen."""
        out = np.empty((len(pairs) + 2, len(self)), dtype=np.float32)  # the last rows are room to work in
        _exceed(*self._view(task, pairs), self._tail, thresholds, out)
        return out[:-2]

    @cached_property
    def _tail(self) -> Floats:
        """A failure is taken never to win."""
        tails = ndtr((CENTRES - _GRID[:, None]) / SPREADS)
        return np.asarray(tails[:, :FAILURE] @ self._weights.mean(axis=0)[:FAILURE])

    def _view(self, task: int, pairs: Ints) -> tuple[Ints, Ints, tuple[Table, ...], Table, Floats, bool]:
        cells, measured = task * self.model.sizes[PAIR] + pairs, self.data.cells
        at = np.searchsorted(measured, cells)
        rows = np.where(np.append(measured, -1)[at] == cells, at, -1)
        if task != self._task:
            self._task, self._parts = task, self._factors(task)
        return pairs, rows, self._parts, self.truths, self._links, self.data.binary

    def _factors(self, task: int) -> tuple[Table, ...]:
        """One task's left and right factors, the shared pair effects, and the items' residual scales."""
        model, (_, n1, n2, _) = self.model, self.model.sizes
        columns = {model.slot[c]: c for c in np.flatnonzero((model.task == task) | (model.task == SHARED))}

        def values(slot: int) -> Table:
            if slot == 0:
                return np.ones((1, 1), dtype=np.float32)
            c = columns[slot]
            if model.axis[c] == TASK:
                return self._transposed[model.start[c] + (task if model.task[c] == SHARED else 0) :][:1]
            return self._transposed[model.start[c] :][: model.sizes[model.axis[c]]]

        rights = sorted(set(model.terms[:, 2]))
        left, right = (np.zeros((n, len(rights), len(self)), dtype=np.float32) for n in (n1, n2))
        pair = np.zeros((0, len(self)), dtype=np.float32)
        for a, b, d in model.terms:
            if a and model.axis[columns[a]] == PAIR:
                pair = values(a)
            else:
                left[:, rights.index(d)] += values(a) * values(b)
        for k, slot in enumerate(rights):
            right[:, k] = values(slot)
        spreads = self._transposed[model.places[ITEM_SPREADS] :]
        own = self._transposed[model.places[TASK_RESIDUALS] + task]
        rows = np.exp(own + np.exp(self.single(LEFT_SPREAD)) * spreads[:n1]) * model.has_residual
        cols = np.exp(np.exp(self.single(LEFT_SPREAD + 1)) * spreads[n1 : n1 + n2])
        return left, right, pair, rows.astype(np.float32), cols.astype(np.float32)

    @cached_property
    def _transposed(self) -> Table:
        return self.states.T.astype(np.float32, order="C")


@compiled
def _fill_links(model: Model, data: Data, states: Floats, links: Floats) -> None:
    for s in range(len(states)):
        links[s, 0], links[s, 1], links[s, 2], links[s, 3], links[s, 4], links[s, 5], _ = link_of(
            model, data, states[s]
        )


@compiled
def _structure(parts: tuple[Table, ...], pair: int, out: Table, scales: Table) -> None:
    left, right, shared, rows, columns = parts
    i, j = divmod(pair, len(right))
    for s in range(len(out)):
        out[s], scales[s] = shared[pair, s] if len(shared) else 0.0, rows[i, s] * columns[j, s]
    for k in range(left.shape[1]):
        for s in range(len(out)):
            out[s] += left[i, k, s] * right[j, k, s]


@compiled
def _fill(
    pairs: Ints,
    rows: Ints,
    parts: tuple[Table, ...],
    truths: Table,
    links: Floats,
    binary: bool,
    cumulative: Floats,
    normal: Floats,
    key: int,
    out: Table,
) -> None:
    """An unseen residual is a hash of its pair and draw (SplitMix64), so asking again gives the same."""
    scales = out[-1]
    for p in range(len(pairs)):
        row = out[p]
        if rows[p] >= 0:
            for s in range(len(row)):
                row[s] = truths[rows[p], s]
            continue
        _structure(parts, pairs[p], row, scales)
        counter = np.uint64(key) * np.uint64(0xD1342543DE82EF95) + np.uint64(pairs[p] * len(row)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        for s in range(len(row)):
            latent = float(row[s])
            if key >= 0:
                counter += np.uint64(0x9E3779B97F4A7C15)
                bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                bits ^= bits >> np.uint64(31)
                chosen, kind = np.int64(bits >> np.uint64(32)) / 2.0**32, 0
                for k in range(len(CENTRES) - 1):
                    kind += chosen > cumulative[s, k]
                mean, variance = component(kind, scales[s])
                latent += mean + math.sqrt(variance) * normal[bits & np.uint64(2**14 - 1)]
            link = (links[s, 0], links[s, 1], links[s, 2], links[s, 3], links[s, 4], links[s, 5], binary)
            row[s] = bend(link, latent)[0]


@compiled
def _exceed(
    pairs: Ints,
    rows: Ints,
    parts: tuple[Table, ...],
    truths: Table,
    links: Floats,
    binary: bool,
    tail: Floats,
    thresholds: Floats,
    out: Table,
) -> None:
    scales, needed = out[-1], out[-2]
    for s in range(len(needed)):
        link = (links[s, 0], links[s, 1], links[s, 2], links[s, 3], links[s, 4], links[s, 5], binary)
        needed[s] = (
            unbend(link, thresholds[s])[0] if thresholds[s] < (1.0 if binary else links[s, 5]) else math.inf
        )
    for p in range(len(pairs)):
        row = out[p]
        if rows[p] >= 0:
            for s in range(len(row)):
                row[s] = truths[rows[p], s] > thresholds[s]
            continue
        _structure(parts, pairs[p], row, scales)
        for s in range(len(row)):
            place = ((needed[s] - row[s]) / (scales[s] + 1e-12) - _GRID[0]) * 16 + 0.5
            row[s] = tail[int(min(max(place, 0.0), len(tail) - 1.0))]
