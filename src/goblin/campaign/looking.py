"""A campaign's status and estimates, kept in its file so that looking twice does not sample twice."""

import json
from dataclasses import asdict, replace

from goblin.campaign.engine import Engine
from goblin.campaign.status import Status, standings
from goblin.inference.estimates import Estimates
from goblin.inference.least_squares import describe
from goblin.strategies.protocol import Estimating, Forecasting, Outlook

RESTARTED = (
    "The items, the settings, an earlier result or goblin itself changed, which voids the evidence so far. "
    "The guarantee now rests on wells asked since, and covers this attempt alone."
)
SWITCHED = (
    "The strategy was changed midway. The guarantee rests on wells asked since, and covers this attempt "
    "alone: any earlier proof is void."
)
EXHAUSTED = "Every pair has been measured and repeats are forbidden, so there is nothing left to run."


def status(engine: Engine) -> Status:
    with engine.session():
        if (kept := engine.kept("status")) is not None:
            return Status.from_json(kept["json"])
        run, problem, log, counts = engine.run, engine.problem, engine.log, engine.tally.counts
    verdict, ahead = run.verdict(), outlook(engine)
    found = replace(
        Status.of(verdict, problem, log.samples, len(log.pending)),
        standings=standings(problem, verdict, ahead) if log.samples or verdict.done else (),
        unmeasured=int((problem.candidates & (counts == 0)).sum()),
        wells_needed=None if ahead is None else _roughly(*ahead.wells_needed),
        aim=_aim(engine),
    )
    rests_on_own_wells = verdict.guarantee == "proven" or getattr(engine.strategy, "phased", False)
    if rests_on_own_wells and (engine.restarted or engine.switched):
        found = replace(found, warnings=(*found.warnings, RESTARTED if engine.restarted else SWITCHED))
    if not found.done and is_exhausted(engine):
        found = replace(found, done=True, reason="budget", warnings=(*found.warnings, EXHAUSTED))
    if engine.path is not None:
        engine.keep("status", {"json": json.dumps(asdict(found))})
    return found


def is_exhausted(engine: Engine) -> bool:
    problem = engine.problem
    return not problem.question.repeats and bool(engine.tally.counts[problem.measurable].all())


def outlook(engine: Engine) -> Outlook | None:
    return engine.run.outlook() if isinstance(engine.run, Forecasting) else None


def estimates(engine: Engine) -> Estimates:
    if isinstance(engine.run, Estimating):
        return engine.run.estimates()
    return describe(engine.problem, engine.tally)


def _roughly(low: int, high: int) -> tuple[int, int]:
    """To two digits, since the range is a guess."""
    return int(float(f"{low:.2g}")), int(float(f"{high:.2g}"))


def _aim(engine: Engine) -> str:
    question, names = engine.problem.question, engine.setup.settings["names"]
    within = f"{100 * question.tolerance:g}%" if question.transform == "log" else f"{question.tolerance:g}"
    sides = " × ".join(names[items.role] for items in engine.problem.axes if items.role != "task")
    best = "highest" if question.goal == "max" else "lowest"
    goal = f"within {within} of the {best}" if question.tolerance else f"the {best}"
    return f"An answer ({sides}) is right if its true {names['value']} is {goal}."
