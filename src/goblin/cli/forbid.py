"""goblin forbid"""

from pathlib import Path
from typing import Annotated

from typer import Option

from goblin.cli import options


def forbid(
    file: options.File,
    left: Annotated[str | None, Option(metavar="ID", help="The pair's left item.")] = None,
    right: Annotated[str | None, Option(metavar="ID", help="The pair's right item.")] = None,
    task: Annotated[str | None, Option(metavar="ID", help="Forbid it in this task alone.")] = None,
    pairs: Annotated[Path | None, Option(help="A table of pairs, instead of one.")] = None,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    format: options.FormatOption = "text",
) -> None:
    """Never run or choose a pair again."""
    import pandas as pd

    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say_done
    from goblin.cli.wording import count
    from goblin.problem.errors import GoblinError
    from goblin.tables.ids import match_typed
    from goblin.tables.layout import Layout
    from goblin.tables.pairs import read_pairs

    campaign = Campaign.open(file)
    ids = campaign.ids()
    typed = {role: [name] for role, name in {"task": task, "left": left, "right": right}.items() if name}
    if pairs is not None and not typed:
        layout = Layout(left=left_column, right=right_column, task=task_column, remembered=campaign.names)
        table, notes = read_pairs(pairs, ids, layout)
    elif pairs is None and ids.keys() - {"task"} <= typed.keys():
        table, notes = pd.DataFrame(match_typed(typed, ids)), []
    else:
        raise GoblinError("give either one pair, with --left and --right, or a table of them with --pairs")
    campaign.forbid(table)
    note(*notes)
    say_done(f"Forbade {count(len(table.drop_duplicates()), 'pair')}.", format)
