"""goblin best"""

from typing import Annotated

from typer import Option

from goblin.cli import options


def best(
    file: options.File,
    top: Annotated[int, Option(min=1, help="Rows for each task.")] = 1,
    format: options.FormatOption = "text",
) -> None:
    """List the leader and the runners-up, with their intervals."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.estimates import say_estimates
    from goblin.cli.output import records, say, say_json

    campaign = Campaign.open(file)
    table = campaign.best(top)
    if format == "json":
        say_json(records(table))
    elif table["estimate"].isna().all():
        say("There are no estimates yet. Tell some results first.")
    else:
        say_estimates(table, campaign.names)
