"""The runs of the experiments, as the points of their plots and the slopes of their lines."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from goblin.simulation.reproduction.panel import Panel
from goblin.simulation.summary import figures

_PLACE = ["experiment", "panel", "variable", "value", "strategy", "instance"]
_FIGURES = ["runs", "failed", "samples", "samples_se", "stopped", "error_rate"]
_SLOPES = ["claimed", "slope", "slope_se", "fixed_gap", "fixed_gap_se", "seeds"]


def points(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over seeds, and their standard errors."""
    rows = []
    for place, group in runs.groupby(_PLACE, sort=False):
        summary, bounds = figures(group), group["lower_bound"]
        rows.append(
            dict(zip(_PLACE, place, strict=True))
            | {name: summary[name] for name in _FIGURES}
            | {"lower_bound": bounds.mean(), "lower_bound_se": bounds.sem()}
        )
    return pd.DataFrame(rows)


def slopes(runs: pd.DataFrame, experiments: Mapping[str, Sequence[Panel]]) -> pd.DataFrame:
    """For each panel that tests a claim, the power of its variable in each strategy's samples.

    `fixed_gap` is the power in samples × Δ², which takes out the theorems' dependence on the gap.
    The ratio of two strategies' samples on the same problems needs no such correction.
    """
    rows = []
    for name, panel in ((name, panel) for name, own in experiments.items() for panel in own if panel.claims):
        own = runs[(runs["experiment"] == name) & (runs["panel"] == panel.name)]
        for line, claimed, values, at_fixed_gap in _lines(own, panel.claims):
            plain, fixed = seed_slopes(values), seed_slopes(at_fixed_gap)
            found = plain.mean(), plain.sem(), fixed.mean(), fixed.sem(), len(plain)
            rows.append((name, panel.name, line, claimed, *found))
    return pd.DataFrame(rows, columns=["experiment", "panel", "line", *_SLOPES])


def seed_slopes(table: pd.DataFrame) -> "pd.Series[float]":
    """The least-squares slope of each complete row of a seeds × values table, with both on log scales.

    One seed's problems share their random numbers, so only whole seeds are independent.
    """
    table = table[(table > 0).all(axis=1)]
    x = np.log(table.columns.to_numpy(dtype=float))
    x -= x.mean()
    return pd.Series(np.log(table.to_numpy(dtype=float)) @ x / (x @ x), table.index)


def _lines(
    runs: pd.DataFrame, claims: Mapping[str, int]
) -> Iterator[tuple[str, float, pd.DataFrame, pd.DataFrame]]:
    """Each strategy's samples, the others' over the first's, and the lower bound; with the power claimed."""
    samples = {str(name): _table(own, "samples") for name, own in runs.groupby("strategy", sort=False)}
    bound, squared_gap = _table(runs, "lower_bound"), _table(runs, "gap") ** 2
    for name, table in samples.items():
        yield name, claims.get(name, np.nan), table, table * squared_gap
    first, *others = samples
    for name in others:
        ratio = samples[name] / samples[first]
        yield f"{name} / {first}", claims.get(name, np.nan) - claims[first], ratio, ratio
    yield "lower bound", np.nan, bound, bound * squared_gap


def _table(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    return runs.pivot_table(index="seed", columns="value", values=column, aggfunc="first", dropna=False)
