"""goblin restrict"""

from pathlib import Path
from typing import Annotated

from typer import Option

from goblin.cli import options


def restrict(
    file: options.File,
    pairs: Annotated[Path, Option(help="A table of the only pairs that can be run or chosen.")],
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    format: options.FormatOption = "text",
) -> None:
    """Run and choose only the pairs of a list."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say_done
    from goblin.cli.wording import count
    from goblin.tables.layout import Layout
    from goblin.tables.pairs import read_pairs

    campaign = Campaign.open(file)
    layout = Layout(left=left_column, right=right_column, task=task_column, remembered=campaign.names)
    table, notes = read_pairs(pairs, campaign.ids(), layout)
    campaign.restrict(table)
    note(*notes)
    say_done(f"Restricted the campaign to a list of {count(len(table.drop_duplicates()), 'pair')}.", format)
