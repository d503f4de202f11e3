"""What a proof by betting costs, beside RAGE and the lower bound on the same problems."""

import numpy as np
from harness import main, screen, wrong_stops

import goblin
from goblin import Sphere
from goblin.simulation.difficulty import least_samples


def _samples(runs):
    return f"{runs['samples'].mean():,.0f} ± {runs['samples'].sem():,.0f}"


def certified(options):
    """samples at noise SD 1"""
    for name, instance, seeds in [
        ("RAGE's benchmark, ω = 0.1, d = 5", goblin.RageBenchmark(5, 0.1), 40),
        ("Sphere(8, 1)", Sphere(8, 1, noise=1), 20),
        ("Sphere(16, 1)", Sphere(16, 1, noise=1), 10),
    ]:
        ours, rage = (
            goblin.simulate(strategy, instance, seeds=options.seeds(seeds), jobs=options.jobs)
            for strategy in ("certified", "rage")
        )
        yield {
            "instance": name,
            "certified": _samples(ours),
            "RAGE": _samples(rage),
            "times fewer": rage["samples"].mean() / ours["samples"].mean(),
            "wrong stops": wrong_stops(ours),
        }


def verified(options):
    """samples at noise SD 0.25, in plates of 24"""
    for dimension, count in [(8, 20), (16, 10)]:
        instance, seeds = Sphere(dimension, 1), options.seeds(count)
        runs = goblin.simulate("verified", instance, seeds=seeds, plate=24, jobs=options.jobs)
        bound = np.mean([least_samples(instance, seed)["bound"] for seed in seeds])
        yield {
            "instance": f"Sphere({dimension}, 1)",
            "verified": _samples(runs),
            "lower bound": f"{bound:.0f}",
            "times the bound": runs["samples"].mean() / bound,
            "wrong stops": wrong_stops(runs),
        }


def screens(options):
    """wells as a share of the grid, and wrong stops, on two real screens with names only"""
    for name in ("buchwald-hartwig", "ch-arylation"):
        row, instance = {"screen": name}, screen(options, name)
        for strategy in ("verified", "certified", "rage"):
            runs = goblin.simulate(strategy, instance, seeds=options.seeds(5), plate=24, jobs=options.jobs)
            row[strategy] = f"{runs['share'].mean():.0%}, {wrong_stops(runs)}"
        yield row


if __name__ == "__main__":
    main(__doc__, certified, verified, screens)
