"""goblin add"""

from pathlib import Path
from typing import Annotated

from typer import Option

from goblin.cli import options


def add(
    file: options.File,
    left: Annotated[Path | None, Option(help="New left items, with the same descriptors.")] = None,
    right: Annotated[Path | None, Option(help="New right items, with the same descriptors.")] = None,
    tasks: Annotated[Path | None, Option(help="A table of new tasks.")] = None,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    format: options.FormatOption = "text",
) -> None:
    """Add items or tasks. Every result so far still counts."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_done
    from goblin.cli.wording import describe_items
    from goblin.problem.errors import GoblinError
    from goblin.tables.items import read_items
    from goblin.tables.layout import Layout

    campaign = Campaign.open(file)
    layout = Layout(
        left=left_column,
        right=right_column,
        task=task_column,
        ignore=tuple(ignore or ()),
        decimal=decimal,
        remembered=campaign.names,
    )
    sources = {"left": left, "right": right, "task": tasks}
    items = {role: read_items(path, role, layout) for role, path in sources.items() if path is not None}
    if not items:
        raise GoblinError("give a table of what to add, with --left, --right or --tasks")
    new_tasks = items["task"].index.tolist() if "task" in items else None
    campaign.add(left=items.get("left"), right=items.get("right"), tasks=new_tasks)
    say_done("\n  ".join(["Added:", *describe_items(items, campaign.names)]), format)
