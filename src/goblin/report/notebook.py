"""The status as a small piece of HTML, which needs neither estimates nor matplotlib."""

from goblin.report.findings import Summary
from goblin.report.markup import render

MAX_LEADERS = 20


def notebook(summary: Summary) -> str:
    return render("notebook.html", summary=summary, leaders=summary.leaders[:MAX_LEADERS])
