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
    from goblin.cli.output import note
    from goblin.cli.rows import check_output, deliver
    from goblin.cli.wording import count

    check_output(output, force, file)
    table = Campaign.open(file).plate(number)
    deliver(table, output, force, format)
    if output is not None:
        note(f"Wrote {count(len(table), 'row')} to {output}.")
