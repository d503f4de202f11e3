"""goblin export"""

from pathlib import Path
from typing import Annotated

from typer import Option

from goblin.cli import options


def export(
    file: options.File,
    output: Annotated[Path, Option("--output", "-o", help="The folder to write into.")],
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Write the whole campaign as plain CSV files."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say, say_json

    paths = [str(path) for path in Campaign.open(file).export(output, force=force)]
    if format == "json":
        say_json(paths)
    else:
        say("\n".join(paths))
