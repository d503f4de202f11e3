"""Why a plate has fewer wells than were asked for."""

from pathlib import Path

from goblin.campaign.campaign import Campaign
from goblin.cli.wording import command, count


def explain_plate(campaign: Campaign, file: Path, wells: int, constrained: bool) -> str:
    status, settings = campaign.status(), campaign.settings()
    start = f"The plate has only {count(wells, 'well')}" if wells else "The plate is empty"
    budget, waiting = settings.get("budget"), status.pending - wells
    if status.reason == "confident":
        return f"{start}: the answer is settled. See: {command('best', file)}"
    if budget is not None and status.samples + status.pending >= budget:
        return (
            f"{start}: the budget of {budget:,} is used up. Raise it with: {command('set', file)} --budget N"
        )
    causes = []
    if constrained:
        causes.append("within this plate's limits")
    if not settings.get("repeats", True):
        causes.append("without repeating a pair")
    text = " ".join([f"{start}: the strategy has nothing more to run now", *causes]) + "."
    if waiting > 0:
        return f"{text} It waits for {count(waiting, 'earlier well')}; tell each a value or 'failed'."
    return f"{text} Tell these results, then ask again." if wells else text
