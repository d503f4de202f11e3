"""goblin ask"""

from typing import Annotated

from typer import Option

from goblin.cli import options


def ask(
    file: options.File,
    wells: Annotated[
        int | None, Option("--wells", "-n", min=1, help="Wells on the plate; the strategy's batch if absent.")
    ] = None,
    output: options.Output = None,
    without: Annotated[
        list[str] | None, Option(metavar="ID", help="Leave an item or a task off this plate; repeatable.")
    ] = None,
    max_left: Annotated[int | None, Option(min=1, help="The most different left items.")] = None,
    max_right: Annotated[int | None, Option(min=1, help="The most different right items.")] = None,
    plate_format: Annotated[int | None, Option(help="Name the wells as on a plate of 24, 96 or 384.")] = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Choose the next plate."""
    from goblin.campaign.campaign import Campaign
    from goblin.cli.output import note, say_json
    from goblin.cli.rows import check_output, deliver
    from goblin.cli.shortfall import explain_plate
    from goblin.cli.wording import command, count
    from goblin.problem.errors import GoblinError
    from goblin.tables.ids import sort_ids

    check_output(output, force, file)
    campaign = Campaign.open(file)
    asked = campaign.ask(
        wells,
        without=sort_ids(without or [], campaign.ids(), campaign.names),
        max_left=max_left,
        max_right=max_right,
        plate_format=plate_format,
    )
    stored = campaign.results()  # by trial, since another command may have asked for a later plate
    plate = stored[stored["trial"].isin(asked["trial"])]
    try:
        if len(plate) or output is None:  # with --force, an empty plate would replace a full one
            deliver(plate[["trial", "well", *campaign.ids()]].assign(value=None), output, force, format)
        elif format == "json":
            say_json([])
    except GoblinError as error:
        raise GoblinError(f"{error}. Get the latest plate again with: {command('plate', file)}") from None
    if len(plate) < (wells or 1):
        note(explain_plate(campaign, file, len(plate), bool(without or max_left or max_right)))
    if len(plate) and output is not None:
        number = plate["plate"].iloc[0]
        note(
            f"Wrote plate {number}, of {count(len(plate), 'well')}, to {output}. Fill in its column 'value'."
        )
        note(f"Next: {command('tell', file, output)}")
