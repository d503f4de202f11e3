"""Predicted against measured: forecasts where there are any, and fitted values otherwise."""

import numpy as np
import pandas as pd

from goblin.report.canvas import INK, OTHER, WIDTH, Plot, chart, lettering, plain_log_ticks, word
from goblin.report.findings import Findings
from goblin.report.spelling import count

MAX_POINTS = 2000
SIDE = 3.3  # inches


def agreement(findings: Findings) -> Plot:
    summary = findings.summary
    measured = findings.results[findings.results["state"] == "measured"]
    forecast = bool(measured["predicted"].notna().any())
    table = measured if forecast else _fitted(findings, measured)
    log = summary.question.transform == "log"
    points = table[["predicted", "value"]].to_numpy(float)
    points = points[(np.isfinite(points) & (points > (0 if log else -np.inf))).all(axis=1)]
    if not len(points):
        return Plot(None, "No result has a prediction to compare it with yet.")
    if forecast:
        caption = "Each result against the forecast made before its plate was run: a fair test of the model."
    else:
        caption = (
            "Each result against its fitted value, since there are no forecasts. The fit has seen these "
            "results, so it agrees with them better than it would with new ones."
        )
    caption += " On the dashed line the two are equal."
    if missing := len(measured) - len(points):
        caption += f" Left out: {count(missing, 'result')} with no {'forecast' if forecast else 'estimate'}."
    if len(points) > MAX_POINTS:
        caption += f" A random {MAX_POINTS:,} of the {len(points):,} points are drawn."
        points = np.random.default_rng(0).choice(points, MAX_POINTS, replace=False)
    figure, axes = chart((WIDTH - SIDE) / 2, SIDE, SIDE)
    if log:
        axes.set(xscale="log", yscale="log")
    axes.plot(*points.T, "o", ms=4, mew=0, alpha=0.6 if len(points) < 400 else 0.3, color=OTHER)
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    limits = min(ends), max(ends)
    axes.plot(limits, limits, color=INK, linestyle="--", linewidth=0.8)
    axes.set(xlim=limits, ylim=limits)
    if log:
        plain_log_ticks(axes.xaxis, *limits)
        plain_log_ticks(axes.yaxis, *limits)
    value = word(summary, "value") + " (log scale)" * log
    axes.set_xlabel(f"{'Forecast' if forecast else 'Fitted'} {value}", **lettering())
    axes.set_ylabel(f"Measured {value}", **lettering())
    return Plot(figure, caption)


def _fitted(findings: Findings, measured: pd.DataFrame) -> pd.DataFrame:
    keys = ["task", *findings.sides] if findings.tasks else findings.sides
    fits = findings.estimates[findings.estimates["n"] > 0]
    as_ids = dict.fromkeys(keys, object)
    joined = measured[[*keys, "value"]].astype(as_ids).merge(fits.astype(as_ids), on=keys)
    return joined.rename(columns={"estimate": "predicted"})
