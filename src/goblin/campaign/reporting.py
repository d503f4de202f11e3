"""A campaign as the plain tables that the report draws.

The plots are imported on use, so that showing a status in a notebook does not load matplotlib.
"""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from goblin.campaign.status import Status
from goblin.problem.question import Question
from goblin.report.findings import Findings, Leader, Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONTENDERS = 10


class Reportable(Protocol):
    """The part of a campaign that a report looks at."""

    @property
    def names(self) -> Mapping[str, str]: ...
    def settings(self) -> Mapping[str, Any]: ...
    def status(self) -> Status: ...
    def best(self, top: int) -> pd.DataFrame: ...
    def predict(self) -> pd.DataFrame: ...
    def results(self) -> pd.DataFrame: ...
    def history(self) -> pd.DataFrame: ...


def page(campaign: Reportable) -> str:
    """The report, as one self-contained HTML document."""
    from goblin.report.page import page

    return page(_findings(campaign))


def figures(campaign: Reportable, task: Hashable | None = None) -> dict[str, "Figure"]:
    """The report's plots by name: of the whole campaign, or of one task."""
    from goblin.report.figures import figures

    findings = _findings(campaign)
    return figures(findings if task is None else findings.of(task))


def notebook(campaign: Reportable) -> str:
    """The status, as a fragment of HTML."""
    from goblin.report.notebook import notebook

    return notebook(_summary(campaign))


def _findings(campaign: Reportable) -> Findings:
    tables = campaign.predict(), campaign.best(CONTENDERS), campaign.results(), campaign.history()
    return Findings(_summary(campaign), *tables)


def _summary(campaign: Reportable) -> Summary:
    status, settings = campaign.status(), campaign.settings()
    asked = {field.name: settings[field.name] for field in fields(Question) if field.name in settings}
    return Summary(
        question=Question(**asked),
        names=campaign.names,
        strategy=settings["strategy"],
        seed=settings["seed"],
        advice=str(status).splitlines()[0],
        confident=status.reason == "confident",
        samples=status.samples,
        pending=status.pending,
        guarantee=status.guarantee,
        assumptions=status.assumptions,
        warnings=status.warnings,
        leaders=tuple(Leader(s.task, s.leader, s.settled, s.probability) for s in status.standings),
        unmeasured=status.unmeasured,
        wells_needed=status.wells_needed,
    )
