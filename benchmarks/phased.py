"""The phased strategies' sample counts and error rates."""

from harness import PAIR_SCREENS, Alone, main, screen, wrong_stops

import goblin
from goblin import DouExpDes, Goblin, Sphere


def rage(options):
    """mean samples, beside those of the authors' code"""
    for instance, authors, seeds in [
        (goblin.RageBenchmark(5, 0.1), 7_482, 100),
        (goblin.RageBenchmark(10, 0.1), 9_653, 100),
        (goblin.RageBenchmark(5, 0.01), 712_000, 100),
        (goblin.RageBenchmark(10, 0.01), 786_000, 100),
        (goblin.RageTransductive(20), 36_123, 100),
        (goblin.RageTransductive(40), 49_656, 40),
        (goblin.RageTransductive(80), 52_047, 40),
        (goblin.RageSphere(250), 11_782, 100),
        (goblin.RageManyArms(1000), 1_242, 100),
    ]:
        runs = goblin.simulate("rage", instance, seeds=options.seeds(seeds), jobs=options.jobs)
        mean = runs["samples"].mean()
        yield {
            "instance": runs["instance"][0],
            "samples": f"{mean:,.0f} ± {runs['samples'].sem():,.0f}",
            "authors": authors,
            "ratio": mean / authors,
            "wrong": wrong_stops(runs),
            "seconds a run": runs["seconds"].mean(),
        }


def one_task(options):
    """mean samples at noise SD 1"""
    for dimension, rank in [(16, 1), (8, 1), (8, 2), (6, 1), (6, 2)]:
        rivals = {"RAGE": "rage", "GOBLIN, rank given": Goblin(rank), "GOBLIN, rank picked": Goblin()}
        runs = goblin.simulate(
            rivals, Sphere(dimension, rank, noise=1), seeds=options.seeds(20), jobs=options.jobs
        )
        means = runs.groupby("strategy", sort=False)["samples"].mean()
        yield {
            "instance": f"Sphere({dimension}, {rank})",
            **{name: f"{mean:,.0f} ({means['RAGE'] / mean:.2f}×)" for name, mean in means.items()},
            "wrong": wrong_stops(runs),
        }


def many_tasks(options):
    """30 tasks of Sphere(16, 2) with k = 4, at noise SD 1"""
    instance = Sphere(16, 2, tasks=30, latent=4, noise=1)
    studies = {
        "GOBLIN, sizes given": (Goblin(2, (4, 4)), instance),
        "GOBLIN, sizes picked": (Goblin(), instance),
        "separate GOBLIN runs, rank given": (Goblin(2), [Alone(instance, task) for task in range(30)]),
        **{f"DouExpDes, effort {e}": (DouExpDes((4, 4), e), instance) for e in (1, 0.1, 0.03, 0.01)},
    }
    for name, study in studies.items():
        runs = goblin.simulate(*study, seeds=options.seeds(5), jobs=options.jobs)
        yield {
            "strategy": name,
            "samples a task": runs["samples"].sum() / runs["tasks"].sum(),
            "wrong": wrong_stops(runs),
        }


def errors(options):
    """wrong answers in 200 small runs at δ = 0.05, tolerance 0.02"""
    one = Sphere(5, 1, items=8, noise=1, tolerance=0.02)
    many = Sphere(4, 1, items=6, tasks=4, latent=2, noise=1, tolerance=0.02)
    for strategy, instance, known in [
        *(
            (name, one, True)
            for name in ("rage", "goblin", Goblin(1), Goblin(1, constants="paper"), "uniform")
        ),
        *((name, one, False) for name in ("rage", "goblin")),
        *(
            (name, many, True)
            for name in ("goblin", Goblin(1, (2, 2)), "douexpdes", Goblin(1, (2, 2), "paper"))
        ),
    ]:
        runs = goblin.simulate(
            strategy, instance, seeds=options.seeds(200), noise_known=known, jobs=options.jobs
        )
        yield {
            "strategy": runs["strategy"][0],
            "tasks": runs["tasks"][0],
            "noise": "given" if known else "estimated",
            "median samples": runs["samples"].median(),
            "wrong": wrong_stops(runs),
            "warned": f"{runs['warnings'].astype(bool).mean():.0%}",
        }


def paper(options):
    """the paper's constants at noise SD 1"""
    for instance in [
        Sphere(6, 2, items=14, noise=1, tolerance=0),
        Sphere(16, 1, noise=1),
        Sphere(8, 2, tasks=30, latent=4, noise=1),
    ]:
        latent = instance.latent and (instance.latent,) * 2
        strategy = Goblin(instance.rank, latent, "paper", scale=1)
        runs = goblin.simulate(strategy, instance, seeds=options.seeds(4), jobs=options.jobs)
        yield {
            "instance": runs["instance"][0],
            "median samples": runs["samples"].median(),
            "longest run, seconds": runs["seconds"].max(),
            "wrong": wrong_stops(runs),
        }


def screens(options):
    """replays of the real screens"""
    cases = [
        (name, features, False) for name in [*PAIR_SCREENS, "crossed-barrel"] for features in (False, True)
    ]
    cases.remove(("llm-prompts", True, False))  # it has none
    for name, features, all_tasks in [*cases, *(("buchwald-hartwig", f, True) for f in (False, True))]:
        row = {"screen": name + (", 12 tasks" if all_tasks else ""), "features": "yes" if features else "no"}
        for strategy in ("rage", "goblin"):
            seeds = options.seeds(2 if all_tasks else 8)
            runs = goblin.simulate(
                strategy, screen(options, name, features, all_tasks), seeds=seeds, jobs=options.jobs
            )
            misfit = runs["warnings"].map(lambda warnings: any("lack-of-fit" in w for w in warnings))
            row |= {
                f"{strategy}: × grid": runs["share"].mean(),
                f"{strategy}: wrong": f"{runs['wrong'].sum()} of {runs['tasks'].sum()}",
                f"{strategy}: regret": runs["regret"].mean(),
                f"{strategy}: misfit warning": f"{misfit.mean():.0%}",
            }
        yield row


if __name__ == "__main__":
    main(__doc__, rage, one_task, many_tasks, errors, paper, screens)
