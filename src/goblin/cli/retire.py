"""goblin retire"""

from typing import Annotated

from typer import Option

from goblin.cli import options


def retire(
    file: options.File,
    left: Annotated[list[str] | None, Option(metavar="ID", help="A left item; repeatable.")] = None,
    right: Annotated[list[str] | None, Option(metavar="ID", help="A right item; repeatable.")] = None,
    format: options.FormatOption = "text",
) -> None:
    """Never run or choose an item again. Its results still inform the others."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_done
    from goblin.problem.errors import GoblinError
    from goblin.tables.ids import match_typed

    if not (left or right):
        raise GoblinError("name the item to retire, with --left or --right")
    campaign = Campaign.open(file)
    items = match_typed({"left": left, "right": right}, campaign.ids())
    campaign.retire(**items)
    say_done(f"Retired {', '.join(str(name) for ids in items.values() for name in ids)}.", format)
