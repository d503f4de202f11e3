"""The verdict in plain sentences, none of which claims more than the guarantee."""

from goblin.report.findings import Findings, Summary
from goblin.report.spelling import ABSENT, amounts, chance, count, share, spell


def answer(summary: Summary) -> str:
    """Who leads, in one sentence; or with several tasks, how many are settled."""
    leaders = summary.leaders
    if not leaders:
        return "There are no results yet, so there is no leader."
    if len(leaders) > 1:
        return f"Settled: {sum(leader.settled for leader in leaders):,} of {count(len(leaders), 'task')}."
    leader = leaders[0]
    text = f"The {'answer' if leader.settled else 'leader so far'} is {spell(leader.ids)}"
    if leader.probability is None:
        return f"{text}."
    return f"{text}. Under the model, its chance of being right is {chance(leader.probability)}."


def size(findings: Findings) -> str:
    """The estimate of a single task's leader."""
    summary = findings.summary
    if len(summary.leaders) != 1:
        return ""
    row = findings.best.iloc[0]
    estimate, interval = amounts(row["estimate"], row["lower"], row["upper"])
    if estimate == ABSENT:
        return "It has no estimate yet."
    within = "" if interval == ABSENT else f" ({share(summary.question.confidence)} interval: {interval})"
    own = (
        f"It has {count(int(row['n']), 'result')} of its own" if row["n"] else "It was never measured itself"
    )
    return f"Its estimated {summary.names['value']} is {estimate}{within}. {own}."


def effort(summary: Summary) -> str:
    budget = summary.question.budget
    text = f"{count(summary.samples, 'result')} so far"
    text += "" if budget is None else f", of a budget of {budget:,.0f}"
    text += f"; {count(summary.pending, 'well')} pending." if summary.pending else "."
    if summary.samples and summary.unmeasured:
        text += f" Never measured: {count(summary.unmeasured, 'candidate')}."
    if summary.wells_needed and not summary.confident:
        text += " Very roughly {:,} to {:,} more wells are needed to be sure.".format(*summary.wells_needed)
    return text


def meaning(summary: Summary) -> str:
    question = summary.question
    best = f"the {'highest' if question.goal == 'max' else 'lowest'} of all the candidates"
    if len(summary.leaders) > 1:
        best += " in its task"
    if question.tolerance:
        best = f"within {tolerance(summary)} of {best}"
    return f"An answer is right when its true mean {summary.names['value']} is {best}."


def tolerance(summary: Summary) -> str:
    question = summary.question
    return share(question.tolerance) if question.transform == "log" else f"{question.tolerance:,.10g}"


def promise(summary: Summary) -> str:
    question = summary.question
    if len(summary.leaders) > 1:
        scope = " for all tasks at once" if question.joint else " for each task on its own"
    else:
        scope = ""
    text = {
        "proven": "If the assumptions hold, the chance of a confident stop on a wrong answer is at most "
        f"{share(1 - question.confidence)}{scope}.",
        "model-based": "At a confident stop, the model puts the chance of a right answer at "
        f"{share(question.confidence)} or more{scope}. That is not a proof.",
        "heuristic": f"A confident stop aims at {share(question.confidence)}{scope}, "
        "but no error rate is promised.",
    }[summary.guarantee]
    return text if summary.confident else f"{text} This search has not reached a confident stop."
