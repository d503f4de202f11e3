import numpy as np
import pandas as pd
import pytest

import goblin
from goblin.problem.observations import Request, Tally
from goblin.simulation.laboratory import Gaussian
from goblin.simulation.screen import Screen


def test_sphere_tasks_have_their_rank_share_their_span_and_peak_at_one():
    truth = goblin.Sphere(6, 2, tasks=5, latent=3).draw(np.random.default_rng(0)).truth
    tables = truth.reshape(5, 18, 18)
    assert np.linalg.matrix_rank(tables).tolist() == [2] * 5
    assert np.linalg.matrix_rank(np.hstack(tables)) == np.linalg.matrix_rank(np.vstack(tables)) == 3
    assert truth.max(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("instance", "gap", "measurable", "candidates"),
    [
        (goblin.RageBenchmark(5, 0.1), 2 * (1 - np.cos(0.1)), 6, 6),
        (goblin.RageTransductive(8), 1 - np.cos(0.1), 8, 8),
        (goblin.RageManyArms(3000), 1 - np.cos(0.78), 3000, 3000),
    ],
)
def test_linear_instances_have_their_known_gaps(instance, gap, measurable, candidates):
    scenario = instance.draw(np.random.default_rng(0))
    second, first = np.sort(scenario.truth[scenario.problem.candidates])[-2:]
    assert first - second == pytest.approx(gap, rel=1e-3)
    assert (scenario.problem.measurable.sum(), scenario.problem.candidates.sum()) == (measurable, candidates)


def test_the_best_arm_of_the_linear_sphere_is_one_of_the_closest_two():
    scenario = goblin.RageSphere(40).draw(np.random.default_rng(0))
    arms = scenario.problem.left.features
    assert np.sort(scenario.truth[0])[-2] == pytest.approx(np.triu(arms @ arms.T, 1).max())


@pytest.mark.parametrize("each_well", [False, True])
def test_sums_and_single_wells_have_the_same_law(each_well):
    cells = 4000
    request = Request(np.arange(cells), np.full(cells, 5.0), each_well)
    results = Gaussian(2.0).measure(np.full((1, cells), 7.0), request, 1, np.random.default_rng(0))
    tally = Tally.empty(1, cells).plus(results)
    assert len(results.cells) == cells * (5 if each_well else 1)
    assert np.mean((tally.means - 7) ** 2) == pytest.approx(4 / 5, rel=4 * np.sqrt(2 / cells))
    assert tally.squares.mean() == pytest.approx(4 * 4, rel=4 * np.sqrt(2 / (4 * cells)))


def test_a_screen_is_cell_means_standardised_by_task_without_its_absent_cells():
    rows = [("s", "a", 0), ("s", "a", 2), ("s", "b", 5), ("t", "a", 900), ("t", "b", None), ("t", "c", 100)]
    scenario = Screen.read(pd.DataFrame(rows, columns=["task", "arm", "value"]), goal="min").scenario
    known = [[True, True, False], [True, False, True]]
    assert scenario.problem.measurable.tolist() == scenario.problem.candidates.tolist() == known
    assert scenario.truth[np.array(known)].tolist() == [1, -1, -1, 1]
