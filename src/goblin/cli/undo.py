"""goblin undo"""

from goblin.cli import options


def undo(file: options.File, format: options.FormatOption = "text") -> None:
    """Withdraw the last file of results. The log keeps it."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import say_done

    say_done(Campaign.open(file).undo(), format)
