import re
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.distance import pdist

from goblin.design import Arms, hardness, lower_bound, xy, xy_optimal
from goblin.design.contrasts import Comparison
from goblin.problem.covariance import Ridge
from goblin.problem.errors import GoblinError, SpanError


def sphere(count, dimension, seed=0):
    rows = np.random.default_rng(seed).standard_normal((count, dimension))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def worst(arms, weights, targets, ridge=0.0):
    return pdist(targets, "mahalanobis", VI=np.linalg.inv((arms.T * weights) @ arms + ridge)).max() ** 2


def convex_optimum(arms, directions, ridge=0.0):
    weights = cp.Variable(len(arms), nonneg=True)
    information = arms.T @ cp.diag(weights) @ arms + ridge
    objective = cp.max(cp.hstack([cp.matrix_frac(y, information) for y in directions]))
    return cp.Problem(cp.Minimize(objective), [cp.sum(weights) == 1]).solve(solver="CLARABEL")


@pytest.mark.parametrize(("count", "dimension", "optimum"), [(50, 10, 31.2043), (100, 20, 57.871)])
def test_known_optima(count, dimension, optimum):
    arms = sphere(count, dimension)
    design = xy_optimal(arms, gap=1e-5)
    assert design.value == pytest.approx(optimum, rel=2e-5)
    assert design.value == pytest.approx(worst(arms, design.weights, arms))


def test_the_gap_is_honest_when_the_solver_is_cut_short(monkeypatch):
    for name, value in [("WARM_STEPS", 3), ("LONG_STEPS", 3), ("ROUNDS", 0)]:
        monkeypatch.setattr(xy, name, value)
    design = xy_optimal(sphere(100, 20))
    assert design.gap > 1e-3
    assert design.value / (1 + design.gap) <= 57.871 <= design.value


@settings(max_examples=25)
@given(st.integers(2, 7), st.integers(0, 300), st.integers(0, 1000))
def test_one_direction_is_elfvings_linear_programme(dimension, extra, seed):
    arms = sphere(dimension + extra, dimension, seed) * np.logspace(-2, 2, dimension)
    cost = linprog(np.ones(2 * len(arms)), A_eq=np.hstack([arms.T, -arms.T]), b_eq=arms[0] - arms[1]).fun
    design = xy_optimal(arms, arms[:2])
    assert design.gap <= 1e-3
    assert design.value / (1 + design.gap + 1e-6) <= cost**2 <= design.value * (1 + 1e-6)
    assert np.count_nonzero(design.weights) <= dimension * (dimension + 1) // 2


@pytest.mark.parametrize(
    "arms", [Arms(sphere(12, 4) * [1, 5, 0.2, 1]), Arms(2, sphere(4, 2)), Arms(sphere(3, 4))]
)
def test_every_form_of_ridge_against_cvxpy(arms):
    vectors, diagonal = arms.vectors(np.arange(arms.size)), np.array([0.01, 0.5, 0.5, 0.1])
    weak = Ridge(0.5, np.linalg.qr(sphere(4, 2))[0], np.array([0.01, 0.1]))
    mask = np.arange(arms.size) < 5
    first, second = np.triu_indices(mask.sum(), 1)
    for ridge, matrix in [(0.3, 0.3 * np.eye(4)), (diagonal, np.diag(diagonal)), (weak, weak.matrix)]:
        optimum = convex_optimum(vectors, vectors[first] - vectors[second], matrix)
        for design in (xy_optimal(arms, mask, ridge=ridge), xy_optimal(arms, vectors[mask], ridge=matrix)):
            assert design.gap <= 1e-3
            assert design.value / (1 + design.gap + 1e-6) <= optimum <= design.value * (1 + 1e-6)


@pytest.mark.parametrize(
    "sides", [(sphere(9, 3), sphere(8, 3, 1)), (4, sphere(9, 3)), (sphere(9, 2), 4), (5, 6)]
)
def test_factored_arms_match_their_vectors(sides):
    arms = Arms(*sides)
    vectors, mask = (
        arms.vectors(np.arange(arms.size)),
        np.arange(arms.size) != (-1 if arms.is_diagonal else 5),
    )
    design = xy_optimal(arms, measurable=mask)
    assert design.gap <= 1e-3
    assert not design.weights[~mask].any()
    assert design.value == pytest.approx(worst(vectors, design.weights, vectors))
    assert design.value == pytest.approx(xy_optimal(vectors[mask], vectors).value, rel=1e-3)


@given(st.integers(30, 1500), st.integers(1, 5), st.integers(0, 1000))
def test_the_pruned_scan_finds_the_worst_pair(count, dimension, seed):
    rng = np.random.default_rng(seed)
    arms, weights = rng.standard_normal((count, dimension)) + rng.normal(size=dimension), rng.random(count)
    problem = Comparison(Arms(arms), np.ones(count, dtype=bool), np.arange(count))
    assert problem.at(weights).scan(0.9)[0] == pytest.approx(worst(arms, weights, arms))


def test_collinear_features_change_nothing():
    arms = sphere(30, 3)
    wide = np.hstack([arms, arms @ sphere(3, 2)])
    assert xy_optimal(wide, wide[:9]).value == pytest.approx(xy_optimal(arms, arms[:9]).value, rel=1e-3)


@pytest.mark.parametrize("count", [1, 3, 40])
def test_identical_arms_need_no_samples(count):
    design = xy_optimal(np.ones((count, 2)))
    assert (design.value, design.gap, design.weights.sum()) == (0, 0, 1)


def test_mistakes_are_named():
    with pytest.raises(SpanError, match="target 1 "):
        xy_optimal(np.eye(3)[:2], [[1, 1, 0], [0, 1, 0.01]])
    with pytest.raises(SpanError, match="target 4 "):
        xy_optimal(Arms(2, 3), measurable=np.arange(6) != 4)
    with pytest.raises(GoblinError, match="target in row 1"):
        xy_optimal(np.eye(2), [[1, 0], [np.inf, 0]])
    with pytest.raises(GoblinError, match="semidefinite"):
        xy_optimal(np.eye(2), ridge=-1.0)


@pytest.mark.parametrize(
    ("dimension", "angle", "rho"), [(5, 0.1, 110.86), (10, 0.1, 112.17), (5, 0.01, 10101)]
)
def test_hardness_of_the_benchmark_instance(dimension, angle, rho):
    basis = np.eye(dimension)
    arms = np.vstack([basis, np.cos(angle) * basis[0] + np.sin(angle) * basis[1]])
    assert hardness(arms, 2 * basis[0]).value == pytest.approx(rho, rel=1.1e-3)


@pytest.mark.parametrize(("half", "rho"), [(10, 451.6), (20, 464.2), (40, 489.3)])
def test_hardness_of_the_transductive_instance(half, rho):
    basis = np.eye(2 * half)
    targets = np.vstack([basis[:half], np.cos(0.1) * basis[:half] + np.sin(0.1) * basis[half:]])
    assert hardness(basis, basis[0], targets).value == pytest.approx(rho, rel=1.1e-3)


def test_a_tolerance_takes_the_easiest_right_answer():
    arms, theta = sphere(8, 3), np.array([1.0, 0.2, -0.4])
    means, tolerance = arms @ theta, 0.9
    optima = [
        convex_optimum(arms, np.delete((arms[c] - arms) / (means[c] - means + tolerance)[:, None], c, axis=0))
        for c in np.flatnonzero(means > means.max() - tolerance)
    ]
    assert len(optima) > 1
    assert hardness(arms, theta, tolerance=tolerance).value == pytest.approx(min(optima), rel=1e-3)


def test_two_independent_arms_have_the_classical_bound():
    bound = lower_bound(Arms(2), [1.0, 0.5], confidence=0.99, noise=3.0)
    assert bound == pytest.approx(8 * 3.0**2 / 0.5**2 * np.log(1 / 0.024), rel=1e-3)


def test_a_tie_is_infinitely_hard_but_a_duplicate_is_not():
    assert hardness(np.eye(2), [1, 1]).value == np.inf
    assert hardness([[1, 0], [1, 0], [0, 1]], [1, 0]).value == pytest.approx(4, rel=1e-3)


def test_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "designs.md").read_text(encoding="utf-8")
    (snippet,) = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    exec(snippet, {})
