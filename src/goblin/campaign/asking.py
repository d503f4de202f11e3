"""Planning the next plate and logging it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from goblin.campaign import looking
from goblin.campaign.checks import whole
from goblin.campaign.engine import Engine
from goblin.campaign.plates import Constraints, choose_format, deal, next_request, plate_table
from goblin.campaign.records import Asked
from goblin.campaign.setup import leave_out, places, positions
from goblin.problem.arrays import Ints
from goblin.problem.observations import Request
from goblin.strategies.protocol import Estimating

MAX_FORECAST = 100_000  # cells; on a larger grid, estimating everything for each plate takes too long


def ask(
    engine: Engine,
    n: int | None,
    without: Mapping[str, Any],
    most: tuple[int | None, int | None],
    plate_format: int | None,
) -> pd.DataFrame:
    problem, log, seed = engine.problem, engine.log, engine.setup.settings["seed"]
    size, constraints = None if n is None else whole("the plate size", n), None
    choose_format(0, plate_format)
    if without or most != (None, None):
        allowed = problem.measurable.reshape(problem.shape).copy()
        for role, ids in without.items():
            leave_out(allowed, role, positions(problem, role, ids))
        left, right = (None if cap is None else whole("the most items of a side", cap) for cap in most)
        constraints = Constraints(allowed, (left, right), np.random.default_rng([seed, len(log.plates)]))
    request = (
        Request()
        if looking.is_exhausted(engine)
        else next_request(engine.run, problem, size, engine.pending, log.samples, constraints)
    )
    wells = deal(request, seed, len(log.plates) + 1)
    table = plate_table(problem, wells, len(log.wells) + 1)
    if len(wells):
        ahead = looking.outlook(engine)
        chances = [] if ahead is None else ahead.probability.tolist()
        engine.append(
            Asked(
                places(problem, wells),
                choose_format(len(wells), plate_format),
                _predicted(engine, wells),
                chances,
            )
        )
    engine.save_run()
    return table


def _predicted(engine: Engine, wells: Ints) -> list[float | None]:
    problem = engine.problem
    if not isinstance(engine.run, Estimating) or problem.measurable.size > MAX_FORECAST:
        return [None] * len(wells)
    values = problem.question.from_working(engine.run.estimates().mean.ravel()[wells])
    return [value if np.isfinite(value) else None for value in values.tolist()]
