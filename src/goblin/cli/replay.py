"""goblin replay"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from goblin.cli import options


def replay(
    outcomes: Annotated[Path, Argument(help="The screen's values, long or wide: CSV, TSV or xlsx.")],
    left: Annotated[Path | None, Option(help="The left items and their descriptors.")] = None,
    right: Annotated[Path | None, Option(help="The right items and their descriptors.")] = None,
    strategy: options.Strategies = None,
    seeds: options.Seeds = 10,
    noise: Annotated[float, Option(help="The SD of one well, in SDs of the cells.")] = 0.2,
    tolerance: Annotated[float, Option(help="How far below the best is right, in SDs of the cells.")] = 0.2,
    plate: Annotated[int, Option(min=1, help="Wells a plate.")] = 24,
    task: Annotated[str | None, Option(help="Replay this task alone, and not all together.")] = None,
    minimize: options.Minimize = False,
    budget: options.Budget = None,
    confidence: options.Confidence = 0.95,
    model: options.ModelOption = None,
    learn_noise: options.LearnNoise = False,
    left_column: options.LeftColumn = None,
    right_column: options.RightColumn = None,
    task_column: options.TaskColumn = None,
    value_column: options.ValueColumn = None,
    ignore: options.Ignore = None,
    wide: options.Wide = False,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    jobs: options.Jobs = -1,
    cluster: options.Cluster = None,
    keep: options.Keep = None,
    output: options.Output = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """See what a strategy would have needed on a finished screen."""
    from goblin.cli.runs import show_study
    from goblin.simulation import study
    from goblin.strategies.registry import DEFAULT
    from goblin.tables.layout import Layout

    layout = Layout(
        left=left_column,
        right=right_column,
        task=task_column,
        value=value_column,
        ignore=tuple(ignore or ()),
        wide=wide,
        sheet=sheet,
        decimal=decimal,
    )
    show_study(
        lambda: study.replay(
            outcomes,
            left,
            right,
            strategy=strategy or DEFAULT,
            seeds=seeds,
            noise=noise,
            tolerance=tolerance,
            plate=plate,
            task=task,
            goal="min" if minimize else "max",
            budget=budget,
            confidence=confidence,
            model=model,
            noise_known=not learn_noise,
            layout=layout,
            jobs=jobs,
            cluster=cluster,
            keep=keep,
            progress=True,
        ),
        format,
        output,
        force,
        answers=True,
    )
