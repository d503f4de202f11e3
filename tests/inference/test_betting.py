"""The bets are fair at the boundary of the claim that they test, and win inside its complement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from goblin.inference.betting import Ledger, stakes

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(120)
LOG_WEIGHTS = np.log(WEIGHTS / WEIGHTS.sum())


def expected_capital(ledger, leader, answer, lead, stake, variance, margin):
    """Wealth and reserve after one more epoch, by quadrature: each node stands as a pair of its own."""
    leads, same = lead + np.sqrt(variance) * NODES, np.ones(len(NODES))
    after = ledger.settle(leader, stake * same, leads, variance * same, margin)
    return np.exp(logsumexp(capital(after, answer) + LOG_WEIGHTS))


def capital(ledger, answer):
    return np.logaddexp(ledger.wealth[(ledger.leaders == answer).argmax()], np.log(ledger.reserve))


@given(st.floats(0, 2), st.floats(0.3, 3), st.floats(0, 1), st.floats(-6, 3))
def test_capital_is_a_martingale_where_the_rival_leads_by_exactly_the_margin(stake, variance, margin, luck):
    same = np.ones(len(NODES))
    ledger = Ledger.empty(len(NODES), 0.2).settle(0, same, luck * same, same, margin)
    before = np.exp(capital(ledger, 0)[0])
    assert expected_capital(ledger, 0, 0, -margin, stake, variance, margin) == pytest.approx(before, rel=1e-8)
    # another leader's epoch earns answer 0 no bonus, so its boundary is a tie with the rival
    assert expected_capital(ledger, 1, 0, 0.0, stake, variance, margin) == pytest.approx(before, rel=1e-8)


def test_capital_falls_within_the_claim_and_grows_outside_it():
    ledger = Ledger.empty(len(NODES), 0.2)
    below, above = (expected_capital(ledger, 0, 0, lead, 1.0, 1.0, 0.5) for lead in (-0.6, -0.4))
    assert (below, above) == pytest.approx((0.2 + 0.8 * np.exp(-0.1), 0.2 + 0.8 * np.exp(0.1)))


def test_no_wrong_answer_is_proved_more_often_than_the_risk_however_leaders_alternate():
    """Each pair of the ledger is one run's true best, which beats all three leaders by exactly the margin."""
    rng, runs, margin, risk = np.random.default_rng(0), 20_000, 0.5, 0.2
    ledger, proved, variances = Ledger.empty(runs, 0.2), np.zeros(runs, dtype=bool), np.ones(runs)
    for leader in [0] * 30 + [1, 2, 0] * 10:
        staked = stakes(np.full(runs, 0.5), -np.log(risk) - ledger.against(leader), variances)
        ledger = ledger.settle(leader, staked, rng.normal(-margin, 1, runs), variances, margin)
        for answer in range(3):
            proved |= ledger.against(answer) >= -np.log(risk)
    assert risk / 2 < proved.mean() <= risk


def test_nothing_is_staked_outside_the_span_or_on_a_lead_that_is_not_expected():
    found = stakes(np.array([1.0, -1, 1, 9]), np.full(4, 2.0), np.array([np.inf, 1, 1, 1]))
    assert found.tolist() == [0, 0, 1, 2]
