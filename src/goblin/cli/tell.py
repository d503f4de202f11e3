"""goblin tell"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from goblin.cli import options


def tell(
    file: options.File,
    results: Annotated[Path, Argument(help="A plate with its values, or past results: CSV, TSV or xlsx.")],
    task: Annotated[str | None, Option(help="The task of rows that name none.")] = None,
    again: Annotated[bool, Option("--again", help="Count past results that were told before.")] = False,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    value_column: options.ValueColumn = None,
    ignore: options.Ignore = None,
    wide: options.Wide = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    format: options.FormatOption = "text",
) -> None:
    """Store results. If any row is wrong, none is stored."""
    from dataclasses import asdict

    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say, say_json
    from goblin.cli.wording import command
    from goblin.tables.layout import Layout
    from goblin.tables.results import read_results

    campaign = Campaign.open(file)
    layout = Layout(
        left=left_column,
        right=right_column,
        task=task_column,
        value=value_column,
        ignore=tuple(ignore or ()),
        wide=wide,
        sheet=sheet,
        decimal=decimal,
        remembered=campaign.names,
    )
    reading = read_results(results, campaign.ids(), layout, task)
    if reading.complaints:
        reading.refuse(campaign.check(reading.table, source=reading.name))
    receipt = campaign.tell(reading.table, source=reading.name, again=again)
    note(*reading.notes)
    if receipt.like_pending:
        note(
            f"Warning: wells of the same pairs as {receipt.like_pending:,} of these rows stay pending. "
            f"If the rows are those wells, run {command('undo', file)}, and tell them with their trials."
        )
    if format == "json":
        say_json(asdict(receipt))
    else:
        say(str(receipt))
    note(f"Next: {command('status', file)}")
