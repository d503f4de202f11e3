"""From panels to a row for each run, with the lower bound and the gap of the problem that it met."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from goblin.simulation.difficulty import least_samples, typical_gap
from goblin.simulation.instance import Instance, instance_name
from goblin.simulation.loop import Conditions, run_once, tabulate
from goblin.simulation.reproduction.panel import Panel
from goblin.simulation.runner import Failure, Job, Row, Runner
from goblin.simulation.sphere import Sphere
from goblin.simulation.study import list_seeds
from goblin.strategies.protocol import Strategy
from goblin.strategies.registry import resolve

BOUND_TASKS = 5  # tasks are alike in distribution, so this many stand for all in the costly lower bound


def measure(
    experiments: Mapping[str, Sequence[Panel]],
    guests: Mapping[str, Strategy],
    seeds: int | Iterable[int] | None,
    runner: Runner,
) -> pd.DataFrame:
    """`guests` join every point, or those that are not long if they are not phased."""
    panels = [(name, panel) for name, own in experiments.items() for panel in own]
    size = sum(len(point.strategies) + len(guests) for _, panel in panels for point in panel.points)
    chosen = None if seeds is None else list_seeds(seeds, size)
    jobs = _Jobs()
    rows: list[dict[str, Any]] = []
    places: list[tuple[int, int, int]] = []
    for name, panel in panels:
        for point in panel.points:
            fit = {n: s for n, s in guests.items() if not point.long or getattr(s, "phased", False)}
            strategies = {label: resolve(s) for label, s in point.strategies.items()} | fit
            sample, tasks = _few_tasks(point.instance)
            gaps = {seed: typical_gap(point.instance, seed) for seed in chosen or range(panel.seeds)}
            for (label, strategy), seed in product(strategies.items(), gaps):
                run = jobs.add(seed, _run, strategy, point.instance)
                places.append((run, jobs.add(seed, least_samples, sample), tasks))
                rows.append(
                    {
                        "experiment": name,
                        "panel": panel.name,
                        "variable": panel.variable,
                        "value": point.value,
                        "strategy": label,
                        "instance": instance_name(point.instance),
                        "seed": seed,
                        "gap": gaps[seed],
                    }
                )
    outcomes = runner.run(jobs.listed)
    bounds = [
        math.nan if isinstance(found := outcomes[bound], Failure) else tasks * found["bound"]
        for _, bound, tasks in places
    ]
    return pd.DataFrame(rows).assign(lower_bound=bounds).join(tabulate(outcomes[run] for run, *_ in places))


class _Jobs:
    """Each distinct job once, however many panels show it."""

    def __init__(self) -> None:
        self.listed: list[Job] = []
        self._works: dict[Hashable, tuple[Callable[[int], Row], dict[int, int]]] = {}

    def add(self, seed: int, function: Callable[..., Row], *arguments: object) -> int:
        """The job's place in the list."""
        key = function, *map(_identity, arguments)
        work, places = self._works.setdefault(key, (partial(function, *arguments), {}))
        if seed not in places:
            places[seed] = len(self.listed)
            self.listed.append(Job(work, seed))
        return places[seed]


def _identity(value: object) -> Hashable:
    """A user's own strategy may have no hash."""
    try:
        hash(value)
    except TypeError:
        return id(value)
    return value


def _run(strategy: Strategy, instance: Instance, seed: int) -> Row:
    return run_once(strategy, instance, seed, Conditions())


def _few_tasks(instance: Instance) -> tuple[Instance, int]:
    """The instance with its first few tasks, and how many it has in all."""
    if isinstance(instance, Sphere) and instance.tasks is not None:
        return replace(instance, tasks=min(instance.tasks, BOUND_TASKS)), instance.tasks
    return instance, 1
