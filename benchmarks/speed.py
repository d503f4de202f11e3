"""The posterior strategy's time for one plate, on one thread."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from harness import main, screen
from peers import Optuna, baybe_planner
from threadpoolctl import threadpool_limits

import goblin
from goblin.strategies import Request


def timed(action, *arguments):
    with threadpool_limits(1):
        start = time.process_time()
        action(*arguments)
        return time.process_time() - start


def after_four_plates(strategy, scenario, seed):
    """A run that has just been handed its 96th result, and those results."""
    rng, plates = np.random.default_rng(seed), []
    run = strategy.start(scenario.problem, rng)
    for plate in range(1, 5):
        plates.append(scenario.laboratory.measure(scenario.truth, run.plan(24, Request()), plate, rng))
        run.observe(plates[-1])
    return run, np.concatenate([p.cells for p in plates]), np.concatenate([p.means for p in plates])


def plate(options):
    """processor seconds for the fifth plate of ch-arylation, three seeds (needs baybe installed)"""
    scenario, seconds = screen(options, "ch-arylation").scenario, {"posterior": [], "Optuna": [], "BayBE": []}
    for seed in options.seeds(3):
        for name, strategy in (("Optuna", Optuna()), ("posterior", goblin.Posterior())):
            run, cells, values = after_four_plates(strategy, scenario, seed)
            seconds[name].append(timed(lambda run: (run.verdict(), run.plan(24, Request())), run))
        seconds["BayBE"].append(timed(baybe_planner(scenario.problem.shape[1:], cells, values), 24))
    for name, times in seconds.items():
        yield {
            "tool": name,
            "seconds": f"{np.mean(times):.3f}",
            "times the posterior's": np.mean(times) / np.mean(seconds["posterior"]),
        }


def large_plate(side, results):
    """Seconds for a plate of 96 from a cold start, and this process's peak memory."""
    rng = np.random.default_rng(0)
    a, b, u, v = rng.standard_normal((4, side))
    left, right = rng.integers(side, size=(2, results))
    values = a[left] + b[right] + u[left] * v[right] + 0.5 * rng.standard_normal(results)
    past = pd.DataFrame({"left": left, "right": right, "value": values})
    for size in (30, side):  # the small one loads the compiled code
        campaign = goblin.Campaign(range(size), range(size), tolerance=0.2, noise=0.2)
        campaign.tell(
            past if size == side else past.head(50).assign(left=left[:50] % 30, right=right[:50] % 30)
        )
        seconds = timed(campaign.ask, 96)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale(options):
    """a plate of 96 on large grids"""
    first = None
    for side, results in [(1000, 5000), (1000, 50_000), (3163, 5000)]:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, memory = pool.submit(large_plate, side, results).result()
        first = first or seconds
        yield {
            "grid": f"{side:,} × {side:,}",
            "results": results,
            "seconds": seconds,
            "times the first": seconds / first,
            "peak MB": memory,
        }


if __name__ == "__main__":
    main(__doc__, plate, scale)
