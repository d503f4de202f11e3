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
    from goblin.cli.output import note
    from goblin.cli.rows import check_output, deliver
    from goblin.cli.wording import count

    check_output(output, force, file)
    table = Campaign.open(file).predict()
    deliver(table, output, force, format)
    if output is not None:
        note(f"Wrote {count(len(table), 'row')} to {output}.")
