import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goblin.design import Arms, d_optimal, e_optimal, spectral
from goblin.problem.errors import GoblinError


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_quadratic_regression_has_its_textbook_designs():
    arms = np.vander(np.linspace(-1, 1, 201), 3)
    assert d_optimal(arms, 1e-7).weights[[0, 100, 200]] == pytest.approx([1 / 3] * 3, abs=1e-3)
    design = e_optimal(arms, 1e-7)
    assert design.weights[[0, 100, 200]] == pytest.approx([0.2, 0.6, 0.2], abs=1e-3)
    assert design.value == pytest.approx(0.2, rel=1e-6)


@given(st.integers(1, 300), st.integers(1, 6), st.integers(0, 3), st.integers(0, 1000))
def test_values_and_supports_on_the_span(count, width, copies, seed):
    plain = normal(count, width, seed=seed) * np.logspace(-1, 1, width)
    arms = np.hstack([plain, plain @ normal(width, copies)])
    rank = min(count, width)
    d, e = d_optimal(arms), e_optimal(arms)
    inverse = np.linalg.pinv((arms.T * d.weights) @ arms, rcond=1e-13, hermitian=True)
    assert d.value == pytest.approx(np.einsum("ia,ab,ib->i", arms, inverse, arms).max(), rel=1e-5)
    assert rank * (1 - 1e-9) <= d.value <= rank * 1.001
    assert e.value == pytest.approx(np.linalg.eigvalsh((arms.T * e.weights) @ arms)[-rank], rel=1e-5)
    for design in (d, e):
        assert design.gap <= 1e-3
        assert design.weights.sum() == pytest.approx(1)
        assert np.count_nonzero(design.weights) <= rank * (rank + 1) // 2


@pytest.mark.parametrize("gap", [0.2, 1e-3, 1e-5])
def test_the_e_certificate_brackets_cvxpy(gap):
    arms = normal(200, 5) * [1, 2, 3, 4, 5]
    weights = cp.Variable(200, nonneg=True)
    objective = cp.Maximize(cp.lambda_min(arms.T @ cp.diag(weights) @ arms))
    optimum = cp.Problem(objective, [cp.sum(weights) == 1]).solve(solver="CLARABEL")
    design = e_optimal(arms, gap)
    assert design.gap <= gap
    assert design.value * (1 - 1e-7) <= optimum <= design.value * (1 + design.gap + 1e-7)


@pytest.mark.parametrize("solver", [d_optimal, e_optimal])
@pytest.mark.parametrize("missing", [0.0, 0.3])
@pytest.mark.parametrize(
    "sides", [(normal(7, 3), normal(6, 2, seed=1)), (5, normal(4, 3)), (normal(6, 2), 3), (3, 4)]
)
def test_factored_arms_match_their_vectors(solver, missing, sides):
    arms = Arms(*sides)
    mask = np.random.default_rng(2).random(arms.size) >= missing
    factored, explicit = solver(arms, measurable=mask), solver(arms.vectors(np.flatnonzero(mask)))
    assert factored.value == pytest.approx(explicit.value, rel=1e-3)
    assert factored.gap <= 1e-3
    assert not factored.weights[~mask].any()
    values = np.linalg.eigvalsh(arms.information(factored.weights))
    if solver is e_optimal:
        assert values[values > 1e-10][0] == pytest.approx(factored.value)


def test_names_only_with_many_cells():
    mask = np.arange(300 * 400) % 7 > 0
    assert d_optimal(Arms(300, 400), measurable=mask).value == mask.sum()
    assert e_optimal(Arms(300, 400), measurable=mask).weights == pytest.approx(mask / mask.sum())


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ([[1, 0], [0, 1], [np.nan, 1]], {}, "row 2"),
        (Arms(np.eye(2), np.array([[1], [np.inf]])), {}, "right item in row 1"),
        ([1, 2], {}, "2-D"),
        (np.zeros((3, 2)), {}, "zero"),
        (np.eye(2), {"gap": 0}, "gap"),
        (np.eye(2), {"measurable": [0, 1]}, "boolean mask"),
    ],
)
def test_mistakes_are_named(arms, options, message):
    with pytest.raises(GoblinError, match=message):
        d_optimal(arms, **options)


def test_both_methods_for_independent_arms_agree(monkeypatch):
    arms = normal(40, 50)
    interior = e_optimal(arms, 1e-5)
    monkeypatch.setattr(spectral, "MANY_INDEPENDENT", 10)
    power = e_optimal(arms)
    assert power.gap <= 1e-3
    assert power.value / (1 + 1e-5) <= interior.value <= power.value * (1 + power.gap)
    assert power.value == pytest.approx(np.linalg.eigvalsh((arms.T * power.weights) @ arms)[-40])


@pytest.mark.parametrize("seed", range(5))
def test_e_design_on_arms_whose_even_information_has_equal_eigenvalues(seed):
    arms = np.linalg.qr(np.random.default_rng(seed).standard_normal((22, 10 + seed % 10)))[0]
    design = e_optimal(arms, gap=0.02)
    assert design.value == pytest.approx(np.linalg.eigvalsh(arms.T * design.weights @ arms)[0])
    assert design.value >= 0.98 / 22
