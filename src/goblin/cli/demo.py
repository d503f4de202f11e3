"""goblin demo"""

from typing import Annotated

from typer import Option

from goblin.cli.options import FormatOption, Seed


def demo(
    strategy: Annotated[str | None, Option(help="A strategy's name, such as goblin or rage.")] = None,
    seed: Seed = 0,
    format: FormatOption = "text",
) -> None:
    """Run a small simulated screen through to its verdict."""
    from dataclasses import asdict

    from goblin.cli.output import note, progress_bar, records, say, say_json, say_table
    from goblin.simulation.demo import CATALYSTS, NOISE, PLATE, SOLVENTS, TOLERANCE, demonstrate
    from goblin.strategies.registry import DEFAULT, name_of

    name = name_of(strategy or DEFAULT)
    note(
        f"A made-up screen of {len(CATALYSTS)} catalysts and {len(SOLVENTS)} solvents, with two descriptors "
        f"each. A well's yield is off by about {NOISE:g} points.\nLooking for a pair within {TOLERANCE:g} "
        f"points of the best, with the strategy {name!r} and plates of {PLATE}.\n"
    )
    with progress_bar() as update:
        update("starting (the first run ever compiles the sampler)", 0, None)
        result = demonstrate(name, seed, lambda now: update(f"{now.samples:,} wells", now.samples, None))
    best = records(result.best)
    if format == "json":
        score = {"plates": result.plates, "best": best, "regret": result.regret, "right": result.right}
        say_json(asdict(result.status) | score)
        return
    say(f"{result.status}\n")
    columns = ("{left}", "{right}", "{estimate:.1f}", "{lower:.1f} to {upper:.1f}", "{n}", "{true:.1f}")
    say_table(
        ["catalyst", "solvent", "estimate", "interval", "wells", "true yield"],
        [[column.format_map(row) for column in columns] for _, row in result.best.iterrows()],
    )
    shortfall = f"{result.regret:.1f} points below the true best" if result.regret else "the true best"
    say(
        f"\nThe answer is {'right' if result.right else 'wrong'}: {best[0]['left']} with {best[0]['right']} "
        f"is {shortfall}. It took {result.plates} plates."
    )
