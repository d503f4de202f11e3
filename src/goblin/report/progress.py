"""The leader's chance of being right, plate by plate."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from goblin.report.canvas import FAINT, INK, OTHER, WIDTH, Plot, chart, inches, lettering
from goblin.report.findings import Findings
from goblin.report.spelling import labels, share

MAX_NAMED = 8
_MARKERS = "os^vDPX*"  # so that the lines differ in black and white too


def progress(findings: Findings) -> Plot:
    summary = findings.summary
    history = findings.history.dropna(subset="probability")
    if history.empty:
        why = f"The strategy, {summary.strategy}, gives" if summary.leaders else "With no results there is"
        return Plot(None, f"{why} no chance of being right to draw.")
    caption = (
        "The model's chance that the leader of the time was right, as each plate was planned and now. "
        f"The dashed line is the confidence asked, {share(summary.question.confidence)}. "
        "A stop has further checks, so crossing the line is not itself the verdict."
    )
    lines: list[tuple[str, pd.DataFrame]] = [("", history)]
    if len(findings.tasks) > MAX_NAMED:
        looks = history.groupby(["plate", "samples"], dropna=False, sort=False)["probability"]
        lines = [(name, looks.agg(how).reset_index()) for name, how in _SPREAD.items()]
        caption += f" The {len(findings.tasks):,} tasks are summed up by their highest, median and lowest."
    elif findings.tasks:
        parts = [history[history["task"].isin([task])] for task in findings.tasks]
        lines = list(zip(labels(findings.tasks, 24), parts, strict=True))
    names = [name for name, _ in lines]
    room = inches(names, 8) + 0.55 if findings.tasks else 0
    figure, axes = chart(0.75, WIDTH - 1.0 - room, 2.1)
    handles = []
    for index, (_, line) in enumerate(lines):
        marker, colour = _MARKERS[index] if len(line) <= 100 else "", f"C{index}" if room else OTHER
        handles += axes.plot(
            line["samples"], line["probability"], marker=marker, ms=4, lw=1.3, color=colour, clip_on=False
        )
    axes.axhline(summary.question.confidence, color=INK, linestyle="--", linewidth=0.8)
    axes.set(ylim=(0, 1), xlim=(0, 1.03 * max(history["samples"].max(), 1)))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y", color=FAINT)
    axes.set_xlabel("Results in hand", **lettering())
    axes.set_ylabel("Chance that the leader is right", **lettering())
    if findings.tasks:
        legend = axes.legend(
            handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8
        )
        for text in legend.get_texts():
            text.update(lettering(8))
    return Plot(figure, caption)


_SPREAD = {"highest": "max", "median": "median", "lowest": "min"}
