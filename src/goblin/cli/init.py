"""goblin init"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from goblin.cli import options


def init(
    file: Annotated[Path, Argument(help="The file to keep the campaign in, such as screen.goblin.")],
    left: Annotated[Path, Option(help="A table of the left items: ids, and any descriptors.")],
    tolerance: Annotated[float, Option(help="The smallest difference worth finding, in your units.")],
    right: Annotated[Path | None, Option(help="A table of the right items, for a screen of pairs.")] = None,
    tasks: Annotated[Path | None, Option(help="A table of related screens; each gets an answer.")] = None,
    noise: Annotated[float | None, Option(help="The SD of one well; learned if absent.")] = None,
    minimize: options.Minimize = False,
    bounds: Annotated[
        tuple[float, float] | None, Option(metavar="LO HI", help="What true values cannot leave.")
    ] = None,
    budget: Annotated[int | None, Option(min=1, help="The most results in all.")] = None,
    confidence: options.Confidence = 0.95,
    joint: Annotated[bool, Option("--joint", help="The confidence is for all tasks at once.")] = False,
    log: Annotated[bool, Option("--log", help="Values are skewed; the tolerance is a fraction.")] = False,
    model: options.ModelOption = "flexible",
    pairs: Annotated[Path | None, Option(help="A table of the only pairs that can be run.")] = None,
    no_repeats: Annotated[bool, Option("--no-repeats", help="Run no pair twice.")] = False,
    measure_all: Annotated[bool, Option("--measure-all", help="Run every pair before stopping.")] = False,
    strategy: Annotated[str | None, Option(help="A strategy's name; posterior if absent.")] = None,
    seed: options.Seed = 0,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    value_column: options.ValueColumn = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    force: Annotated[bool, Option("--force", help="Replace the campaign's file if it exists.")] = False,
    format: options.FormatOption = "text",
) -> None:
    """Start a campaign from your lists of items."""

    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say_done
    from goblin.cli.wording import command, describe_items
    from goblin.problem.errors import GoblinError
    from goblin.strategies.posterior import Posterior
    from goblin.strategies.registry import DEFAULT
    from goblin.tables.items import read_items
    from goblin.tables.layout import Layout
    from goblin.tables.names import column_names
    from goblin.tables.pairs import read_pairs

    if measure_all and strategy not in (None, "posterior"):
        raise GoblinError("--measure-all is a setting of the strategy 'posterior' alone")
    layout = Layout(
        left=left_column,
        right=right_column,
        task=task_column,
        value=value_column,
        ignore=tuple(ignore or ()),
        decimal=decimal,
    )
    sources = {"left": left, "right": right, "task": tasks}
    items = {role: read_items(path, role, layout) for role, path in sources.items() if path is not None}
    ids = {role: table.index.tolist() for role, table in items.items()}
    names = column_names(items, layout)
    allowed, notes = (None, []) if pairs is None else read_pairs(pairs, ids, Layout(remembered=names))
    Campaign(
        items["left"],
        items.get("right"),
        ids.get("task"),
        tolerance=tolerance,
        confidence=confidence,
        joint=joint,
        noise=noise,
        goal="min" if minimize else "max",
        model=model or "flexible",
        transform="log" if log else None,
        bounds=bounds,
        budget=budget,
        measurable=allowed,
        candidates=allowed,
        strategy=Posterior(measure_all=True) if measure_all else strategy or DEFAULT,
        seed=seed,
        repeats=not no_repeats,
        names=names,
        path=file,
        force=force,
    )
    say_done("\n  ".join([f"Created {file}.", *describe_items(items, names)]), format)
    note(*notes, f"Next: {command('ask', file)} -n 24 -o plate1.xlsx")
