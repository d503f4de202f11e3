"""goblin log"""

from goblin.cli import options


def log(file: options.File, format: options.FormatOption = "text") -> None:
    """Show what happened, and when."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import records, say_json, say_table

    entries = Campaign.open(file).log()
    if format == "json":
        say_json(records(entries))
    else:
        say_table(list(entries.columns), entries.astype(str).to_numpy().tolist(), labels=entries.shape[1])
