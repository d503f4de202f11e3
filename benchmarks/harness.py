"""What the benchmark scripts share: their command line, the real screens, and the tables they print."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binom

from goblin.simulation.screen import Screen

PAIR_SCREENS = ["buchwald-hartwig", "ch-arylation", "agile-lipids", "llm-prompts", "soybean-trials"]


def main(description, *parts):
    """Run the named parts (default: all). Each takes the options and returns rows for a table."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(named))
    parser.add_argument("--data", type=Path, help="a folder with a folder for each real screen")
    parser.add_argument("--quick", action="store_true", help="a quarter of the seeds, for tuning")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    options.seeds = lambda n: range(
        options.first_seed, options.first_seed + (-(-n // 4) if options.quick else n)
    )
    if unknown := set(options.parts) - set(named):
        parser.error(f"no part is called {unknown.pop()}")
    for name in options.parts or named:
        print(f"\n### {name}: {named[name].__doc__}\n", flush=True)
        for number, row in enumerate(named[name](options)):
            if number == 0:
                print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
            print("| " + " | ".join(map(spell, row.values())) + " |", flush=True)


def spell(value):
    if isinstance(value, str):
        return value
    if abs(value) >= 1e9:
        return f"{value:.1e}"
    return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int | np.integer) else f"{value:.2f}"


def screen(options, name, features=False, all_tasks=False):
    """A real screen; unless `all_tasks`, its first task in sorted order."""
    if options.data is None:
        raise SystemExit("this part needs --data")
    folder = options.data / name
    table = pd.read_csv(folder / "outcomes.csv")
    task = table["task"].min() if "task" in table and not all_tasks else None
    files = [folder / "arms.csv"] if "arm" in table else [folder / "left.csv", folder / "right.csv"]
    return Screen.read(folder / "outcomes.csv", *(files if features else []), task=task)


class Alone:
    """One task of a many-task instance, as a problem of its own."""

    def __init__(self, instance, task):
        self.instance, self.task = instance, task

    def draw(self, rng):
        scenario, only = self.instance.draw(rng), slice(self.task, self.task + 1)
        masks = {name: getattr(scenario.problem, name)[only] for name in ("measurable", "candidates")}
        return replace(
            scenario, problem=replace(scenario.problem, tasks=None, **masks), truth=scenario.truth[only]
        )


def wrong_stops(runs, rate=0.05):
    """Confident wrong answers among all answers, marked if a binomial test rejects the rate."""
    wrong, answers = runs["wrong"][runs["reason"] == "confident"].sum(), runs["tasks"].sum()
    return f"{wrong} of {answers}" + (" (FAILS)" if wrong > binom.ppf(0.975, answers, rate) else "")


def mean_and_error(values):
    return f"{values.mean():.2f} ± {values.sem():.2f}"
