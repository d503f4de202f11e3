"""The report's plots as matplotlib figures."""

from matplotlib.figure import Figure

from goblin.report.agreement import agreement
from goblin.report.contenders import contenders
from goblin.report.findings import Findings
from goblin.report.heatmap import heatmap
from goblin.report.progress import progress


def figures(findings: Findings) -> dict[str, Figure]:
    """The plots that have something to show, by name. Each figure's label is its caption."""
    first, *rest = heatmap(findings)
    plots = {
        "estimates": first,
        **{f"estimates-{number}": sheet for number, sheet in enumerate(rest, 2)},
        "contenders": contenders(findings),
        "confidence": progress(findings),
        "predictions": agreement(findings),
    }
    found = {}
    for name, plot in plots.items():
        if plot.figure is not None:
            plot.figure.set_label(plot.caption)
            found[name] = plot.figure
    return found
