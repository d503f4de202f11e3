"""goblin design"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from goblin.cli import options


def design(
    left: Annotated[Path, Option(help="The left items and their descriptors.")],
    wells: Annotated[int, Option("--wells", "-n", min=1, help="Wells in the plan.")],
    right: Annotated[Path | None, Option(help="The right items, for a plan of pairs.")] = None,
    criterion: Annotated[
        Literal["d", "e", "xy"],
        Option(case_sensitive=False, help="Best for d: every mean; e: the parameters; xy: every difference."),
    ] = "d",
    model: options.ModelOption = "flexible",
    seed: options.Seed = 0,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    output: options.Output = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Plan a fixed number of wells at once, from the items alone."""
    from goblin.campaign.oneshot import one_shot
    from goblin.cli.output import note, records, say, say_json
    from goblin.tables.items import read_items
    from goblin.tables.layout import Layout
    from goblin.tables.writing import require_writable, to_csv, write_table

    if output is not None:
        require_writable(output, force)
    layout = Layout(left=left_column, right=right_column, ignore=tuple(ignore or ()), decimal=decimal)
    sides = read_items(left, "left", layout), None if right is None else read_items(right, "right", layout)
    plan = one_shot(*sides, wells, criterion, model or "flexible", seed)
    if output is not None:
        write_table(plan.wells.assign(value=""), output, force)
    if format == "json":
        say_json(records(plan.wells))
    elif output is None:
        say(to_csv(plan.wells.assign(value="")).removesuffix("\n"))
    note(
        f"{wells:,} wells on {plan.pairs:,} different {'items' if right is None else 'pairs'}, rounded from "
        f"a design within {plan.gap:.2%} of {criterion.upper()}-optimal."
    )
    for warning in plan.warnings:
        note(f"Warning: {warning}")
