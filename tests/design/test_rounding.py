import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goblin.design import round_design
from goblin.problem.errors import GoblinError

shares = st.lists(st.just(0.0) | st.floats(1e-9, 1), min_size=1, max_size=30).filter(any)


@given(shares, st.integers(0, 200) | st.integers(0, 10**15))
def test_counts_are_whole_and_meet_the_efficiency_bound(shares, total):
    weights = np.array(shares) / sum(shares)
    counts = round_design(weights, total)
    assert counts.sum() == total
    assert (counts % 1 == 0).all()
    assert not counts[weights == 0].any()
    assert (counts >= (total - np.count_nonzero(weights)) * weights * (1 - 1e-12)).all()


@pytest.mark.parametrize("total", [13, 40, 1001])
def test_agrees_with_handing_out_samples_one_by_one(total):
    weights = np.random.default_rng(total).dirichlet(np.full(12, 0.5))
    counts = np.ones(12)
    while counts.sum() < total:
        counts[(counts / weights).argmin()] += 1
    assert np.array_equal(round_design(weights, total), counts)


def test_a_small_total_goes_to_the_heaviest():
    assert round_design([0.1, 0.5, 0.15, 0.25], 2).tolist() == [0, 1, 0, 1]


def test_an_enormous_total():
    assert round_design([0.25, 0, 0.75], 1e30) == pytest.approx([2.5e29, 0, 7.5e29])


@pytest.mark.parametrize(
    ("weights", "total"), [([0, 0], 3), ([1, -1], 3), ([np.nan], 3), ([1], 2.5), ([1], -1)]
)
def test_refuses_nonsense(weights, total):
    with pytest.raises(GoblinError):
        round_design(weights, total)
