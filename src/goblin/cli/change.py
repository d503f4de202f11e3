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
    no_budget: Annotated[bool, Option("--no-budget", help="Lift the budget.")] = False,
    learn_noise: Annotated[bool, Option("--learn-noise", help="Forget the noise that was given.")] = False,
    format: options.FormatOption = "text",
) -> None:
    """Change settings, and print them all."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_json, say_table
    from goblin.problem.errors import GoblinError

    campaign = Campaign.open(file)
    given: dict[str, Any] = {
        "tolerance": tolerance,
        "confidence": confidence,
        "budget": budget,
        "noise": noise,
        "strategy": strategy,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    lifted = [name for name, lift in (("budget", no_budget), ("noise", learn_noise)) if lift]
    if both := [name for name in lifted if name in changes]:
        raise GoblinError(f"the {both[0]} cannot be both set and lifted")
    if changes := changes | dict.fromkeys(lifted):
        campaign.change(**changes)
    settings = campaign.settings()
    if format == "json":
        say_json(settings)
    else:
        rows = [[name, "not set" if value is None else str(value)] for name, value in settings.items()]
        say_table(["setting", "value"], rows, labels=2)
