"""goblin amend"""

from typing import Annotated

from typer import Argument

from goblin.cli import options


def amend(
    file: options.File,
    trial: Annotated[int, Argument(help="The trial's number, as on its plate.")],
    value: Annotated[str, Argument(help="A number, 'failed', or 'pending'.")],
    decimal: options.Decimal = None,
    format: options.FormatOption = "text",
) -> None:
    """Correct one trial's value. The log keeps the old one."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_done
    from goblin.tables.layout import Layout
    from goblin.tables.numbers import read_typed

    say_done(Campaign.open(file).amend(trial, read_typed(value, Layout(decimal=decimal).decimal)), format)
