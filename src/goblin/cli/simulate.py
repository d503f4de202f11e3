"""goblin simulate"""

from typing import Annotated

from typer import Option

from goblin.cli import options


def simulate(
    strategy: options.Strategies = None,
    dimension: Annotated[int, Option("--dimension", "-d", min=1, help="Features on each side.")] = 6,
    rank: Annotated[int, Option("--rank", "-r", min=1, help="The rank of the true interaction.")] = 1,
    items: Annotated[int | None, Option(min=1, help="Items a side; 3 times the dimension if absent.")] = None,
    tasks: Annotated[int | None, Option(min=1, help="Related tasks to solve together.")] = None,
    latent: Annotated[int | None, Option(min=1, help="The dimension that the tasks share.")] = None,
    noise: Annotated[float, Option(help="The SD of one sample; the best pair's mean is 1.")] = 0.25,
    tolerance: Annotated[float, Option(help="How far below the best a right answer may be.")] = 0.1,
    seeds: options.Seeds = 10,
    plate: Annotated[int | None, Option(min=1, help="Wells a plate; the strategy's batch if absent.")] = None,
    budget: options.Budget = None,
    confidence: options.Confidence = 0.95,
    model: options.ModelOption = None,
    learn_noise: options.LearnNoise = False,
    jobs: options.Jobs = 1,
    output: options.Output = None,
    force: options.Force = False,
    format: options.FormatOption = "text",
) -> None:
    """Compare strategies on random low-rank problems."""
    from goblin.cli.runs import show_study
    from goblin.simulation import study
    from goblin.simulation.sphere import Sphere
    from goblin.strategies.registry import DEFAULT

    show_study(
        lambda progress: study.simulate(
            strategy or DEFAULT,
            Sphere(
                dimension, rank, items=items, tasks=tasks, latent=latent, noise=noise, tolerance=tolerance
            ),
            seeds=seeds,
            plate=plate,
            budget=budget,
            confidence=confidence,
            model=model,
            noise_known=not learn_noise,
            jobs=jobs,
            progress=progress,
        ),
        format,
        output,
        force,
    )
