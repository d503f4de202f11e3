"""Writing a campaign out: everything as plain CSV, and its report."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from goblin.campaign import views
from goblin.campaign.engine import Engine
from goblin.campaign.records import Added
from goblin.problem.errors import GoblinError
from goblin.tables.writing import require_room, require_writable, write_csv, write_whole


def export(engine: Engine, folder: Path, force: bool) -> list[Path]:
    problem, log = engine.problem, engine.log
    settings = {
        name: json.dumps(v) if isinstance(v, dict | list | tuple) else v
        for name, v in engine.setup.settings.items()
    }
    tables = {
        "settings": pd.DataFrame({"setting": list(settings), "value": list(settings.values())}),
        "results": views.results(problem, log),
        "told": views.told_values(log),
        "log": views.events(problem, log),
    }
    for items in problem.axes:
        parts = [r for r in log.records if isinstance(r, Added) and r.role == items.role]
        table = pd.concat(
            [pd.DataFrame(part.rows, columns=part.columns) for part in parts], ignore_index=True
        )
        tables[items.role] = pd.concat([pd.DataFrame({"id": items.ids}), table], axis=1)
    if not (problem.measurable.all() and problem.candidates.all()):
        cells = np.flatnonzero(problem.measurable | problem.candidates)
        tables["pairs"] = problem.labels(cells).assign(
            measurable=problem.measurable.flat[cells], candidate=problem.candidates.flat[cells]
        )
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise GoblinError(f"cannot make the folder {folder}: {error.strerror}") from None
    files = {folder / f"{name}.csv": table for name, table in tables.items()}
    for path in files:
        require_writable(path, force)
    for path, table in files.items():
        write_csv(table, path, force)
    return list(files)


def write_page(page: Callable[[], str], path: Path, force: bool) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise GoblinError(f"the report is a web page, so {path} should end in .html")
    require_room(path, force)
    write_whole(page().encode(errors="backslashreplace"), path, force)
