"""Run experiments by name, and write their tables and plots."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd
from matplotlib.figure import Figure

from goblin.problem.errors import GoblinError
from goblin.report.curves import curves, to_png
from goblin.simulation.reproduction import analysis, bilinear, rage
from goblin.simulation.reproduction.measuring import measure
from goblin.simulation.runner import Progress, Runner
from goblin.simulation.study import Strategies, label_strategies
from goblin.tables.writing import require_room, write_csv, write_whole

KEPT = "kept-runs.db"
_EXPERIMENTS = {
    "benchmark": (rage.benchmark, "RAGE's benchmark"),
    "sphere": (rage.sphere, "RAGE's sphere"),
    "transductive": (rage.transductive, "RAGE's transductive example"),
    "many-arms": (rage.many_arms, "RAGE's many arms"),
    "figure-1": (bilinear.figure_1, "GOBLIN's Figure 1, on reconstructed instances"),
    "scaling": (bilinear.scaling, "The rates of GOBLIN's theorems"),
}


@dataclass(frozen=True, eq=False)
class Reproduction:
    """A row for each run, for each point of a plot and for each fitted slope; and a plot an experiment."""

    runs: pd.DataFrame
    points: pd.DataFrame
    slopes: pd.DataFrame
    plots: dict[str, Figure]
    files: tuple[Path, ...] = ()


def reproduce(
    experiments: str | Iterable[str] | None = None,
    *,
    size: Literal["quick", "full"] = "quick",
    folder: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    also: Strategies = (),
    seeds: int | Iterable[int] | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    progress: Progress = None,
) -> Reproduction:
    """Run the papers' experiments.

    Args:
        experiments: any of benchmark, sphere, transductive, many-arms, figure-1 and scaling; None is all.
        size: "quick" shows that an experiment works, and "full" is the one to draw conclusions from.
        folder: where to write the tables and plots, and to keep finished runs so that a study resumes.
        overwrite: whether tables and plots that are there already may be replaced.
        also: more strategies to compare. Those that are not `phased` skip the longest problems.
        seeds: in place of each panel's own.
        jobs, cluster, progress: as for `simulate`.
    """
    if size not in ("quick", "full"):
        raise GoblinError(f"size must be 'quick' or 'full', not {size!r}")
    panels = {name: _EXPERIMENTS[name][0](size == "full") for name in _names(experiments)}
    guests = label_strategies(also)
    runner = Runner(jobs, cluster, None if folder is None else Path(folder, KEPT), progress)
    paths: dict[tuple[str, str], Path] = {}
    if folder is not None:
        for name, own in panels.items():
            endings = [".csv", "-runs.csv", ".png", *(["-slopes.csv"] if any(p.claims for p in own) else [])]
            paths |= {(name, ending): Path(folder, f"{name}-{size}{ending}") for ending in endings}
        _make_room(Path(folder), paths.values(), overwrite)

    runs = measure(panels, guests, seeds, runner)
    points = analysis.points(runs)
    plots = {name: curves(_of(name, points), f"{_EXPERIMENTS[name][1]} ({size} size)") for name in panels}
    found = Reproduction(runs, points, analysis.slopes(runs, panels), plots)
    tables = {
        ".csv": found.points,
        "-runs.csv": runs.assign(warnings=runs["warnings"].map(" ".join)),
        "-slopes.csv": found.slopes,
    }
    for (name, ending), path in paths.items():
        if ending in tables:
            write_csv(_of(name, tables[ending]), path, overwrite)
        else:
            write_whole(to_png(plots[name]), path, overwrite)
    return replace(found, files=tuple(paths.values()))


def _names(experiments: str | Iterable[str] | None) -> list[str]:
    names = [experiments] if isinstance(experiments, str) else list(experiments or _EXPERIMENTS)
    for name in names:
        if name not in _EXPERIMENTS:
            raise GoblinError(f"there is no experiment {name!r}; choose from {', '.join(_EXPERIMENTS)}")
    return names


def _of(experiment: str, table: pd.DataFrame) -> pd.DataFrame:
    return table[table["experiment"] == experiment]


def _make_room(folder: Path, paths: Iterable[Path], overwrite: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GoblinError(f"cannot make the folder {folder}: {error.strerror}") from None
    for path in paths:
        require_room(path, overwrite)
