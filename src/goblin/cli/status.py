"""goblin status"""

from goblin.cli import options


def status(file: options.File, format: options.FormatOption = "text") -> None:
    """Say whether to stop or go on, who leads, and how sure that is."""
    from dataclasses import asdict, replace

    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say, say_json
    from goblin.cli.wording import command

    campaign = Campaign.open(file)
    now = campaign.status()
    if format == "json":
        say_json(asdict(now))
        return
    say(str(replace(now, warnings=())))
    for warning in now.warnings:
        note(f"Warning: {warning}")
    if now.done:
        note(f"Next: {command('report', file)} -o report.html")
    elif now.pending:
        wells = campaign.results()
        plates = wells.loc[wells["state"] == "pending", "plate"].unique().tolist()
        which = f"plate{'s' * (len(plates) > 1)} {', '.join(map(str, plates))}"
        note(f"Pending wells are on {which}. To print one again: {command('plate', file)} NUMBER")
        note(f"Next: {command('tell', file)} PLATE")
    else:
        sizes = campaign.results()["plate"].value_counts()
        note(f"Next: {command('ask', file)} -n {max(sizes, default=24)} -o plate{len(sizes) + 1}.xlsx")
