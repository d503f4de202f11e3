"""goblin report"""

from pathlib import Path
from typing import Annotated

from typer import Option

from goblin.cli import options


def report(
    file: options.File,
    output: Annotated[Path, Option("--output", "-o", help="The page to write, such as report.html.")],
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Write one web page to show to colleagues."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_done
    from goblin.cli.rows import spare_campaign

    spare_campaign(output, file)
    Campaign.open(file).report(output, force=force)
    say_done(f"Wrote {output}. Open it in a browser.", format)
