"""The sampler against a closed form, and by simulation-based calibration (Talts et al., 2018).

For calibration, truths and wells are drawn from the prior as docs/posterior.md states it, written out
here without the sampler's code. The truth's rank among posterior draws must then be uniform.
"""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from goblin.inference.posterior import model as m
from goblin.inference.posterior.chain import Chains, first_state
from goblin.inference.posterior.data import Units, prepare
from goblin.inference.posterior.layout import build_model
from goblin.inference.posterior.tables import Draws
from goblin.problem.observations import Results
from goblin.problem.problem import Problem
from goblin.problem.question import Question

NOISE = 0.4


def sample(problem, model, wells, rng, units=Units(0.0, 1.0), levels=None, burn=300, thin=60, each=15):  # noqa: B008
    data = prepare(problem, wells, units)
    if levels is not None:  # in use they come from the wells, which no prior can say in advance
        data = data._replace(levels=levels[data.cells])
    return Draws(Chains(model, data, first_state(model, rng)[None], rng), burn, thin, each)


def test_a_gaussian_model_has_its_closed_form():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((7, 3))
    problem = Problem.build(x, None, Question(0.1, noise=NOISE, model="exact"))
    model = build_model(problem)
    model.groups[:] = (np.log(0.8), 1e-6, 1e-6)  # a known prior scale and a known noise
    model.singles[[m.NOISE, m.NOISE_SLOPE]] = (0, 1e-9)
    cells = np.array([0, 0, 1, 2, 5])
    values = rng.standard_normal(5)
    table = sample(problem, model, Results.from_wells(cells, values), rng, thin=1, each=20_000).table(
        0, np.arange(7)
    )
    prior = 0.8**2 * x @ x.T / np.mean(np.sum(x**2, axis=1))
    gain = prior[:, cells] @ np.linalg.inv(prior[np.ix_(cells, cells)] + NOISE**2 * np.eye(5))
    np.testing.assert_allclose(table.mean(axis=1), gain @ values, atol=0.02)
    np.testing.assert_allclose(np.cov(table), prior - gain @ prior[cells], atol=0.02)


def prior_latent(model, rng):
    """Latent values for every cell, the single parameters, and the tasks' log residual scales."""
    tasks, n1, n2, _ = model.sizes
    groups = rng.normal(model.groups[:, 0], model.groups[:, 1])
    slots = np.ones((model.slot.max() + 1, tasks, n1, n2))
    for c, (axis, task) in enumerate(zip(model.axis, model.task, strict=True)):
        group, size = model.share_group[c], 1 if axis == m.TASK and task != m.SHARED else model.sizes[axis]
        share = model.share[c] if group < 0 else expit(rng.normal(groups[group], model.groups[group, 2]))
        values = np.sqrt(model.free_mean[c]) * rng.normal() + np.sqrt(1 - share) * rng.normal(size=size)
        if share:
            width = model.widths[axis]
            values += np.sqrt(share) * rng.normal(size=width) @ model.features[axis, 1 : 1 + width, :size]
        values *= np.exp(rng.normal(groups[model.scale_group[c]], model.groups[model.scale_group[c], 2]))
        shape = {m.TASK: (-1, 1, 1), m.LEFT: (1, n1, 1), m.RIGHT: (1, 1, n2), m.PAIR: (1, n1, n2)}[axis]
        slots[model.slot[c], slice(None) if task == m.SHARED else slice(task, task + 1)] = values.reshape(
            shape
        )
    explained = np.prod([0 if group < 0 else expit(groups[group]) for group in model.side_shares])
    singles = rng.normal(*model.singles.T)
    singles[m.RESIDUAL] += 1.1 * np.log(max(1 - explained, 1e-4))
    singles[[m.LOW_BEND, m.HIGH_BEND]] *= 1 - 0.8 * explained**2
    own = rng.normal(singles[m.RESIDUAL], m.TASK_SPREAD, tasks)
    logs = own[:, None, None] + np.exp(singles[m.LEFT_SPREAD]) * rng.normal(size=(n1, 1))
    logs = logs + np.exp(singles[m.RIGHT_SPREAD]) * rng.normal(size=n2)
    kinds = rng.choice(len(m.CENTRES), logs.shape, p=rng.dirichlet(m.CONCENTRATIONS))
    residuals = np.exp(logs) * rng.normal(m.CENTRES[kinds], m.SPREADS[kinds])
    residuals += (kinds == m.FAILURE) * rng.normal(-2.2, 0.9, logs.shape)
    return (slots[model.terms].prod(axis=1).sum(axis=0) + residuals).ravel(), singles, own


def bent(latent, singles):
    low, high = singles[m.LOW_KNEE], max(singles[[m.LOW_KNEE, m.HIGH_KNEE]])
    floor = 3 * max(singles[m.LOW_BEND] - 0.7, 0) ** 2
    ceiling, skew = 0.7 * max(singles[m.HIGH_BEND] - 0.7, 0), max(-singles[m.HIGH_BEND] - 1.4, 0)
    below, above = np.maximum(low - latent, 0), np.maximum(latent - high, 0)
    below, above = (
        below * (0.02 + 0.98 / (1 + floor * below)),
        above * (0.2 + 0.8 / (1 + ceiling * above) + skew * above),
    )
    return np.clip(latent, low, high) - below + above


CASES = {
    "names": {},
    "features": {"features": True},
    "noise learned": {"noise": None},
    "tasks": {"tasks": range(2)},
    "bounds": {"bounds": (-1.0, 1.5)},
    "binary": {"noise": None, "binary": True},
}


@pytest.mark.parametrize("case", CASES)
def test_the_truth_has_a_uniform_rank_among_the_draws(case):
    rng, settings = np.random.default_rng(1), CASES[case]
    sides = [rng.standard_normal((n, 2)) if settings.get("features") else range(n) for n in (5, 4)]
    question = Question(0.1, noise=settings.get("noise", NOISE), bounds=settings.get("bounds"))
    problem = Problem.build(*sides, question, settings.get("tasks"))
    model, size, binary = build_model(problem), problem.measurable.size, settings.get("binary", False)
    ranks, levels = [], rng.uniform(-1, 1, size)
    for _ in range(200):
        latent, singles, own = prior_latent(model, rng)
        cells, plates = (
            np.sort(rng.integers(1, size, 30)),
            rng.integers(3, size=30),
        )  # cell 0 is never measured
        if binary:
            truth = expit(2.5 * latent)
            values = (rng.random(30) < truth[cells]).astype(float)
        else:
            truth = np.clip(bent(latent, singles) if model.bends else latent, *question.limits)
            slope = 0.5 * np.sign(singles[m.NOISE_SLOPE]) * max(abs(singles[m.NOISE_SLOPE]) - 1.3, 0)
            base = (
                np.exp(singles[m.NOISE])
                if question.noise is None
                else NOISE * np.exp(max(singles[m.NOISE], 0))
            )
            sd = np.maximum(base * np.exp(slope * levels[cells]), question.noise or 0)
            values = (
                rng.normal(truth[cells], sd)
                + 2 * max(singles[m.OFFSETS], 0) * base * rng.normal(size=3)[plates]
            )
        draws = sample(
            problem, model, Results.from_wells(cells, values, plates), rng, Units(0.0, 1.0, binary), levels
        )
        table = np.concatenate([draws.table(task, np.arange(20)) for task in range(size // 20)])
        pairs = [(table[k], truth[k]) for k in (0, cells[0], cells[-1])] + [(table.max(axis=0), truth.max())]
        pairs += [
            (draws.single(k), singles[k])
            for k in (m.NOISE, m.OFFSETS, m.HIGH_BEND, m.LOW_BEND, m.LEFT_SPREAD)
            if (model.bends and not binary) or k == m.LEFT_SPREAD
        ]
        pairs.append((draws.states[:, model.places[m.TASK_RESIDUALS]], own[0]))
        ranks.append(
            [
                rng.integers((seen < np.float32(true)).sum(), (seen <= np.float32(true)).sum() + 1)
                for seen, true in pairs
            ]
        )
    chances = [stats.chisquare(np.bincount(column // 2, minlength=8)).pvalue for column in np.array(ranks).T]
    assert min(chances) > 0.01 / (len(chances) * len(CASES)), np.round(chances, 4)
