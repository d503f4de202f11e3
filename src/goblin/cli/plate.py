"""goblin plate"""

from typing import Annotated

from typer import Argument

from goblin.cli import options


def plate(
    file: options.File,
    number: Annotated[int | None, Argument(min=1, help="The plate's number; the latest if absent.")] = None,
    output: options.Output = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Print a plate again, with the values told so far."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.rows import check_output, deliver

    check_output(output, force, file)
    deliver(Campaign.open(file).plate(number), output, force, format)
