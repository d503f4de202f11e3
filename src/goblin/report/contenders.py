"""The leading candidates, or each task's leader, with their intervals."""

import numpy as np
import pandas as pd

from goblin.report.canvas import (
    FAINT,
    INK,
    LEADER,
    OTHER,
    WIDTH,
    Plot,
    chart,
    inches,
    lettering,
    plain_log_ticks,
    word,
)
from goblin.report.findings import Findings
from goblin.report.grid import MAX_COLUMNS, pair_labels
from goblin.report.spelling import labels, share
from goblin.report.verdict import tolerance


def listed(findings: Findings) -> pd.DataFrame:
    """Each task's leader; or with no tasks, the leader and the next best that have an estimate."""
    best = findings.best
    if findings.tasks:
        return best.drop_duplicates("task")
    return pd.concat([best[:1], best[1:].dropna(subset="estimate")])


def contenders(findings: Findings) -> Plot:
    summary, table = findings.summary, listed(findings).head(MAX_COLUMNS)
    question, tasks = summary.question, findings.tasks
    log = question.transform == "log"
    estimate, lower, upper = points = table[["estimate", "lower", "upper"]].to_numpy(float).T
    drawable = np.isfinite(points) & (points > (0 if log else -np.inf))
    if not summary.leaders or not drawable[0].any():
        return Plot(None, "There are no estimates to compare yet.")
    names = labels(table["task"], 40) if tasks else pair_labels(findings.ids(table))
    margin = min(inches(names, 8), WIDTH / 1.5) + 0.2
    figure, axes = chart(margin, WIDTH - margin - 0.3, 0.2 * len(table) + 0.15)
    caption = "Each task's leader" if tasks else "The leader, in red, and the next best by estimate"
    caption += f", with {share(question.confidence)} intervals for the true mean. "
    caption += "Each interval is for one candidate alone; the verdict does not go by their overlap."
    if log:
        axes.set_xscale("log")
    rows = np.arange(len(table))
    colours = [LEADER if tasks or row == 0 else OTHER for row in rows]
    axes.update_datalim([(value, 0) for value in points[drawable]])
    if not tasks and question.tolerance and drawable[0, 0]:
        edge = question.from_working(question.to_working(estimate[:1]) - question.margin)[0]
        axes.axvline(edge, color=INK, linestyle="--", linewidth=0.8, label="tolerance")
        axes.update_datalim([(edge, 0)])
        caption += f" The dashed line is the tolerance, {tolerance(summary)}, from the leader's estimate."
    axes.scatter(estimate, rows, s=24, c=colours, zorder=3)
    axes.autoscale_view()
    low, high = axes.get_xlim()
    axes.hlines(rows, np.clip(lower, low, high), np.clip(upper, low, high), colors=colours, linewidth=1.6)
    axes.set(xlim=(low, high), ylim=(len(table) - 0.4, -0.6))
    if log:
        plain_log_ticks(axes.xaxis, low, high)
    axes.set_yticks(rows, names, **lettering(8))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=FAINT)
    better = "higher" if question.goal == "max" else "lower"
    axes.set_xlabel(f"{word(summary, 'value')} ({'log scale; ' * log}{better} is better)", **lettering())
    if np.isnan(upper - lower).any():
        caption += " A row with no line has too few results for an interval."
    if len(tasks) > len(table):
        caption += f" Left out: the last {len(tasks) - len(table):,} of {len(tasks):,} tasks."
    return Plot(figure, caption)
