"""goblin predict"""

from goblin.cli import options


def predict(
    file: options.File,
    output: options.Output = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Write an estimate for every pair, measured or not."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.rows import check_output, deliver

    check_output(output, force, file)
    deliver(Campaign.open(file).predict(), output, force, format)
