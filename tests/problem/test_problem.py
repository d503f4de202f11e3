import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goblin.problem.errors import GoblinError, LimitError, SpanError
from goblin.problem.observations import Request, Results, Tally
from goblin.problem.problem import Problem
from goblin.problem.question import Question

EXACT = Question(0.1, model="exact")


def test_collinear_and_surplus_features_are_reduced_to_their_span():
    rng = np.random.default_rng(0)
    collinear = rng.standard_normal((6, 2)) @ rng.standard_normal((2, 5))
    problem = Problem.build(collinear, rng.standard_normal((3, 40)), EXACT)
    assert problem.arms.dims == problem.given_arms.dims == (2, 3)
    np.testing.assert_allclose(problem.given_arms.left @ problem.given_arms.left.T, collinear @ collinear.T)


def test_a_feature_in_tiny_units_is_kept():
    features = np.random.default_rng(0).standard_normal((6, 3)) * [1e-9, 1, 1e9]
    assert Problem.build(features, None, EXACT).arms.dimension == 3


def test_the_flexible_model_gains_a_constant_and_categories():
    items = pd.DataFrame({"kind": list("aabbcc"), "fixed": 7.0}, index=list("uvwxyz"))
    assert Problem.build(items, None, Question(0.1)).arms.dimension == 3


@pytest.mark.parametrize("value", [np.nan, np.inf, "tall"])
def test_a_bad_feature_names_its_item(value):
    items = pd.DataFrame({"mass": [1.0, value, 3.0]}, index=["a", "b", "c"])
    with pytest.raises(GoblinError, match="'mass' of left item 'b'"):
        Problem.build(items, None, EXACT)


def test_a_duplicate_id_is_named():
    with pytest.raises(GoblinError, match="right id 'y' occurs more than once"):
        Problem.build(["a"], ["x", "y", "y"], EXACT)


@pytest.mark.parametrize("left", [["a", "b", "c"], pd.DataFrame([[1, 0], [2, 0], [1, 1]], index=list("abc"))])
def test_a_candidate_outside_the_span_is_named(left):
    with pytest.raises(SpanError, match="left 'c'"):
        Problem.build(left, None, EXACT, measurable=pd.DataFrame({"left": ["a", "b"]}))


def test_masks_hold_for_all_tasks_or_for_each():
    common = pd.DataFrame({"left": ["a", "b"], "right": ["y", "x"]})
    problem = Problem.build(["a", "b"], ["x", "y"], EXACT, [1, 2], common, common.assign(task=[2, 1]))
    assert problem.measurable.tolist() == [[False, True, True, False]] * 2
    assert np.flatnonzero(problem.candidates).tolist() == [2, 5]


def test_an_unknown_id_gets_its_row_and_the_nearest_name():
    with pytest.raises(GoblinError, match=r"row 2: unknown left id 'xphos' \(did you mean 'XPhos'"):
        Problem.build(["XPhos", "dppf"], None, EXACT, candidates=pd.DataFrame({"left": ["dppf", "xphos"]}))


def test_a_huge_grid_is_refused():
    with pytest.raises(LimitError, match="20,000,000"):
        Problem.build(range(10_000), range(10_000), EXACT)


@pytest.mark.parametrize(
    "setting",
    [
        {"tolerance": -1},
        {"tolerance": np.nan},
        {"confidence": 95},
        {"noise": np.inf},
        {"budget": 2.5},
        {"bounds": (3, 1)},
        {"goal": "best"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(GoblinError, match=next(iter(setting))):
        Question(**{"tolerance": 1} | setting)


@pytest.mark.parametrize(("goal", "edge"), [("max", 90.0), ("min", 110.0)])
def test_a_log_tolerance_is_a_fraction_of_the_best(goal, edge):
    question = Question(0.1, goal=goal, transform="log")
    best, other = question.to_working(np.array([100.0, edge]))
    assert best - other == pytest.approx(question.margin)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-100, 100)), min_size=1), st.integers(0, 20))
def test_a_tally_is_the_same_in_any_portions(wells, split):
    cells, values = map(np.array, zip(*wells, strict=True))
    tally = Tally.empty(2, 2)
    for part in (slice(split), slice(split, None)):
        tally = tally.plus(Results.from_wells(cells[part], values[part]))
    for cell in set(cells):
        own = values[cells == cell]
        found = [table.flat[cell] for table in (tally.counts, tally.means, tally.squares)]
        assert found == pytest.approx([len(own), own.mean(), len(own) * own.var()], abs=1e-7)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.integers(1, 200))
def test_a_portion_keeps_each_cell_within_one_well_of_its_share(counts, limit):
    counts = np.array(counts, dtype=float)
    part = Request.from_counts(counts).portion(limit, np.random.default_rng(0)).to_counts(len(counts))
    assert part.sum() == min(limit, counts.sum())
    assert (np.abs(part - counts * part.sum() / counts.sum()) <= 1).all()
    assert (part <= counts).all()


def test_a_portion_of_fractional_shares_just_above_the_limit_is_whole():
    part = Request.from_counts(np.array([0.9, 0.9])).portion(1, np.random.default_rng(0))
    assert part.counts.tolist() == [1]
