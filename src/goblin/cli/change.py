"""goblin set"""

from typing import Annotated, Any

from typer import Option

from goblin.cli import options


def change(
    file: options.File,
    tolerance: Annotated[float | None, Option(help="The smallest difference worth finding.")] = None,
    confidence: Annotated[float | None, Option(help="The chance of a right answer, such as 0.9.")] = None,
    budget: Annotated[int | None, Option(min=1, help="The most results in all.")] = None,
    noise: Annotated[float | None, Option(help="The SD of one well.")] = None,
    strategy: Annotated[str | None, Option(help="A strategy's name.")] = None,
    format: options.FormatOption = "text",
) -> None:
    """Change settings, and print them all."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_json, say_table

    campaign = Campaign.open(file)
    given: dict[str, Any] = {
        "tolerance": tolerance,
        "confidence": confidence,
        "budget": budget,
        "noise": noise,
        "strategy": strategy,
    }
    if changes := {name: value for name, value in given.items() if value is not None}:
        campaign.change(**changes)
    settings = campaign.settings()
    if format == "json":
        say_json(settings)
    else:
        rows = [[name, "not set" if value is None else str(value)] for name, value in settings.items()]
        say_table(["setting", "value"], rows, labels=2)
