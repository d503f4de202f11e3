"""A single plan of wells, fixed before any result is seen."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from goblin import design
from goblin.campaign.checks import whole
from goblin.campaign.plates import MAX_WELLS, deal
from goblin.problem.covariance import spanned
from goblin.problem.errors import LimitError
from goblin.problem.items import ItemsLike
from goblin.problem.observations import Request
from goblin.problem.problem import Problem
from goblin.problem.question import Question

GAP = 1e-2  # rounding to whole wells loses more than this


@dataclass(frozen=True, eq=False)
class Plan:
    """A row for each well, in random order. `gap` certifies the design before it was rounded."""

    wells: pd.DataFrame
    pairs: int
    gap: float
    warnings: tuple[str, ...]


def one_shot(
    left: ItemsLike,
    right: ItemsLike | None,
    wells: int,
    criterion: Literal["d", "e", "xy"] = "d",
    model: Literal["flexible", "exact"] = "flexible",
    seed: int = 0,
) -> Plan:
    """The optimal design for the criterion, rounded to so many wells."""
    wells, seed = whole("the number of wells", wells), whole("seed", seed, least=0)
    if wells > MAX_WELLS:
        raise LimitError(f"{wells:,} wells were asked for; the limit is {MAX_WELLS:,}")
    problem = Problem.build(left, right, Question(tolerance=0, model=model))
    problem.require_small_dimension("a design")
    if criterion == "e":  # the only criterion that depends on the coordinates
        optimum = design.e_optimal(problem.given_arms, gap=GAP)
    else:
        optimum = (design.d_optimal if criterion == "d" else design.xy_optimal)(problem.arms, gap=GAP)
    counts = design.round_design(optimum.weights, wells)
    support, warnings = int(np.count_nonzero(optimum.weights)), []
    if wells < support:
        warnings.append(
            f"The optimal design has {support:,} points, so {wells:,} wells cover only the heaviest "
            "and the plan may be far from optimal."
        )
        if unknown := int((~spanned(problem.arms, counts > 0)).sum()):
            warnings.append(
                f"{unknown:,} of {len(counts):,} candidates cannot be estimated from this plan. The model "
                f"has {problem.arms.dimension:,} parameters: use more wells, or a few descriptors a side."
            )
    table = problem.labels(deal(Request.from_counts(counts), seed, plate=1))
    table.insert(0, "well", np.arange(1, wells + 1))
    return Plan(table, int(np.count_nonzero(counts)), optimum.gap, tuple(warnings))
