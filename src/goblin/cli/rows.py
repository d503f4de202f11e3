"""Where a command's table goes: to a file, or to standard output as CSV or JSON."""

import os
from pathlib import Path

import pandas as pd

from goblin.cli.options import Format
from goblin.cli.output import records, say, say_json
from goblin.problem.errors import GoblinError
from goblin.tables.writing import require_writable, to_csv, write_table


def spare_campaign(output: Path, campaign: Path) -> None:
    """Not even --force writes over the campaign."""
    if os.path.realpath(output) == os.path.realpath(campaign):
        raise GoblinError(f"{output} is the campaign itself; choose another name for the output")


def check_output(output: Path | None, force: bool, campaign: Path) -> None:
    if output is not None:
        spare_campaign(output, campaign)
        require_writable(output, force)


def deliver(table: pd.DataFrame, output: Path | None, force: bool, format: Format) -> None:
    if output is not None:
        write_table(table, output, force)
    if format == "json":
        say_json(records(table))
    elif output is None:
        say(to_csv(table).removesuffix("\n"))
