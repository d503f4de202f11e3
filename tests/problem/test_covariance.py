"""Every factored form against the written-out Kronecker product."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goblin.problem.arms import Arms
from goblin.problem.covariance import Ridge, covariance, spanned

sides = st.tuples(st.integers(1, 5), st.none() | st.integers(1, 3))


def make_arms(left, right, rng):
    made = [n if d is None else rng.standard_normal((n + d, d)) for n, d in (left, right)]
    return Arms(*made), np.kron(*(np.eye(side) if isinstance(side, int) else side for side in made))


@given(sides, sides, st.booleans(), st.integers(0, 1000))
def test_forms_agree_with_the_explicit_inverse(left, right, with_ridge, seed):
    rng = np.random.default_rng(seed)
    arms, flat = make_arms(left, right, rng)
    weights, p = rng.uniform(0.5, 2, arms.size), arms.dimension
    matrix, ridge = flat.T * weights @ flat, None
    np.testing.assert_allclose(arms.information(weights), matrix, atol=1e-10)
    if with_ridge:
        directions = np.linalg.qr(rng.standard_normal((p, p)))[0][:, : (p + 1) // 2]
        ridge = Ridge(3.0, directions, rng.choice([0.0, 1.0, 3.0], directions.shape[1]))
        matrix = matrix + 3 * np.eye(p) + directions * (ridge.strengths - 3) @ directions.T
    inverse, found = np.linalg.inv(matrix), covariance(arms, weights, ridge)
    gram, cells = flat @ inverse @ flat.T, np.arange(arms.size)
    theta = rng.standard_normal(arms.dims)
    first, second = rng.integers(arms.size, size=(2, 7))
    focus = rng.random(7)
    for ours, theirs in [
        (arms.means(theta), flat @ theta.ravel()),
        (arms.moments(weights).ravel(), weights @ flat),
        (arms.vectors(first), flat[first]),
        (found.solve(theta).ravel(), inverse @ theta.ravel()),
        (found.variances(), gram.diagonal()),
        (found.partial_traces()[0], np.einsum("abcb->ac", inverse.reshape(arms.dims * 2))),
        (found.partial_traces()[1], np.einsum("abad->bd", inverse.reshape(arms.dims * 2))),
        (found.differences(cells, cells), gram.diagonal()[:, None] + gram.diagonal() - 2 * gram),
        (
            found.influence(first, second, focus, found.factor(first) - found.factor(second)),
            (gram[:, first] - gram[:, second]) ** 2 @ focus,
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@given(sides, sides, st.integers(0, 1000))
def test_span_agrees_with_matrix_rank(left, right, seed):
    rng = np.random.default_rng(seed)
    arms, flat = make_arms(left, right, rng)
    measured = rng.random(arms.size) < 0.4
    measured[0] = True
    rank = np.linalg.matrix_rank(flat[measured])
    expected = [np.linalg.matrix_rank(np.vstack([flat[measured], row])) == rank for row in flat]
    assert spanned(arms.whitened(), measured).tolist() == expected


@pytest.mark.parametrize("arms", [Arms(3), Arms(np.eye(3))])
def test_an_unmeasured_direction_is_not_hidden(arms):
    found = covariance(arms, np.array([4.0, 4.0, 0.0]))
    assert found.variances()[:2] == pytest.approx(0.25)
    assert found.variances()[2] > found.ceiling
