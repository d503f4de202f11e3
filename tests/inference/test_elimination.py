import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from goblin.inference.elimination import eliminate, union_risk
from goblin.inference.least_squares import fit
from goblin.inference.misfit import excess_noise, lack_of_fit
from goblin.inference.noise import Noise
from goblin.problem.arms import Arms
from goblin.problem.observations import Results, Tally


@given(st.integers(0, 1000), st.floats(0, 2))
def test_elimination_agrees_with_the_rule_written_out(seed, margin):
    rng = np.random.default_rng(seed)
    x, counts, means = (
        rng.standard_normal((9, 3)),
        rng.integers(1, 9, 9).astype(float),
        rng.standard_normal(9),
    )
    inverse = np.linalg.inv(x.T * counts @ x)
    fitted = x @ inverse @ x.T @ (counts * means)

    def width(a, b):
        return 2 * np.sqrt((x[a] - x[b]) @ inverse @ (x[a] - x[b]))

    kept = [z for z in range(9) if all(fitted[w] - fitted[z] <= width(w, z) for w in range(9))]
    enough = [c for c in kept if all(fitted[w] - fitted[c] + width(w, c) <= margin for w in kept)]
    cut = eliminate(fit(Arms(x), counts, means), np.arange(9), lambda v: 2 * np.sqrt(v), margin)
    assert cut.survivors.tolist() == kept
    assert cut.answer == max(enough, key=lambda c: fitted[c], default=None)


def test_an_unmeasured_candidate_survives_even_without_noise():
    found = fit(Arms(3), np.array([1.0, 1.0, 0.0]), np.array([5.0, 4.0, 0.0]))
    cut = eliminate(found, np.arange(3), lambda v: 0 * v, 0.1)
    assert (cut.survivors.tolist(), cut.answer) == ([0, 2], None)


def test_the_risks_of_all_phases_and_pairs_sum_to_at_most_delta():
    assert 0.9 < sum(100 * 99 * union_risk(1.0, 100, phase) for phase in range(10_000)) <= 1


@pytest.mark.parametrize("known", [True, False])
def test_lack_of_fit_p_values_are_uniform_when_the_model_holds(known):
    rng = np.random.default_rng(0)
    arms, cells, values = Arms(rng.standard_normal((5, 2)), 3), np.tile(np.arange(15), 2), []
    for _ in range(200):
        wells = arms.means(rng.standard_normal(arms.dims))[cells] + 0.5 * rng.standard_normal(30)
        tally = Tally.empty(1, 15).plus(Results.from_wells(cells, wells))
        values.append(lack_of_fit(arms, tally, Noise(0.5) if known else Noise.from_replicates(tally)))
    assert stats.kstest(values, "uniform").pvalue > 0.01


def test_replicates_expose_understated_noise():
    wells = np.random.default_rng(0).standard_normal(200)
    tally = Tally.empty(1, 4).plus(Results.from_wells(np.arange(200) % 4, wells))
    assert excess_noise(tally, 0.6) < 1e-6 < 0.05 < excess_noise(tally, 1.0)
