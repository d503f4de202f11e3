"""What the posterior strategy tells its user besides the answer: its assumptions, doubts and outlook."""

import math

import numpy as np
from scipy.special import bdtrc

from goblin.inference.posterior.model import NOISE, NOISE_SLOPE, OFFSETS
from goblin.inference.posterior.wells import noise_at, offset_sd
from goblin.problem.arrays import Floats
from goblin.problem.problem import Problem
from goblin.strategies.posterior.look import Look
from goblin.strategies.posterior.plate import Planner
from goblin.strategies.protocol import Outlook

FAR, FAR_RATE = 3.0, 0.03  # a result this many predicted SDs off is a miss; heavy tails allow this rate
HORIZON = 96  # wells that are planned in thought; the trend is extended from there


def assumptions(problem: Problem, counts: Floats) -> str:
    text = "Assumes that unmeasured pairs follow the pattern and scatter of the measured ones."
    if problem.question.model == "exact":
        text = "Assumes that the means follow the features as given, and that the noise is Gaussian."
    unseen = int((problem.candidates & (counts == 0)).sum())
    if unseen:
        text += (
            f" {unseen:,} of the {int(problem.candidates.sum()):,} candidates "
            f"{'has' if unseen == 1 else 'have'} never been measured, "
            "and a lone hit among them cannot be ruled out."
        )
    return text


def surprise_warnings(surprises: Floats) -> list[str]:
    """`surprises` are the latest results' distances from their forecasts, in predicted SDs."""
    misses = int((np.abs(surprises) > FAR).sum())
    if not misses or bdtrc(misses - 1, len(surprises), FAR_RATE) > 1e-3:
        return []
    return [
        f"{misses} of the last {len(surprises)} results were far from what was predicted for them. "
        "Check those plates for a mix-up or a change in conditions; the probabilities may be too confident."
    ]


def warnings(look: Look, values: Floats) -> list[str]:
    """`values` are the wells' own, on the working scale."""
    question, draws, found = look.problem.question, look.draws, []
    if wild := int((~look.kept).sum()):
        found.append(
            f"{wild:,} well{' was' if wild == 1 else 's were'} far from others of the pair, and set aside."
        )
    if (look.sparse & look.uncovered.any(axis=1)).any():
        found.append(
            "Most pairs look alike so far, so a hit could be anywhere: all will be measured before a stop."
        )
    if look.disagree:
        found.append("The sampler's chains disagree about the leader, so it is not yet settled.")
    if look.units.binary:
        return found
    stated, slope = draws.data.noise, draws.single(NOISE_SLOPE)
    if question.noise and np.quantile(typical := _typical_noise(look), 0.05) > 1.1 * stated:
        seen = np.median(typical) * look.units.unit
        found.append(
            f"The noise seems to be about {seen:.2g}, not the stated {question.noise:.2g}; that is used."
        )
    if offset_sd(stated, 0.0, np.quantile(draws.single(OFFSETS), 0.05)) > 0:
        found.append(
            "Whole plates read higher or lower than others; each plate's offset is estimated and removed."
        )
    given = question.from_working(values)
    if question.transform is None and (given > 0).all():
        rising = slope if question.goal == "max" else -slope
        if noise_at(0.0, 0.0, np.quantile(rising, 0.05), 1.0) > 1 or _is_skewed(given):
            found.append('The values are skewed, or their noise grows with them. Try transform="log".')
    return found


def _typical_noise(look: Look) -> list[float]:
    """Each draw's noise SD, averaged over the measured levels, since a chain may raise one end alone."""
    draws = look.draws
    levels = np.quantile(draws.data.levels, [0.1, 0.3, 0.5, 0.7, 0.9])
    return [
        float(np.mean([noise_at(draws.data.noise, raw, tilt, level) for level in levels]))
        for raw, tilt in zip(draws.single(NOISE), draws.single(NOISE_SLOPE), strict=True)
    ]


def _is_skewed(values: Floats) -> bool:
    """Far from symmetric as they are, and much nearer to it as logs."""
    if len(values) < 24 or np.ptp(values) == 0:
        return False
    plain, logged = (np.mean((v - v.mean()) ** 3) / v.std() ** 3 for v in (values, np.log(values)))
    return bool(plain > 2 and abs(logged) < plain / 3)


def outlook(look: Look) -> Outlook:
    problem, rng = look.problem, np.random.default_rng(0)
    open_tasks = np.flatnonzero(~look.settled)
    probability = np.array(
        [
            1 - look.survey(t).risk(a) if a != look.surest[t] else 1 - look.risks[t]
            for t, a in enumerate(look.answers.tolist())
        ]
    )
    sample = open_tasks[:: math.ceil(len(open_tasks) / 4) or 1].tolist()
    wells = sum(_wells_needed(look, task, rng) for task in sample) * len(open_tasks) / max(len(sample), 1)
    least = float(look.uncovered.sum() + look.owed.sum())
    low, high = max(wells / 2, least, 1), max(4 * wells, least + wells, 24)
    needed = (round(low), round(high)) if len(open_tasks) else (0, 0)
    return Outlook(
        probability, tuple(look.survey(task).contenders() for task in range(problem.shape[0])), needed
    )


def _wells_needed(look: Look, task: int, rng: np.random.Generator) -> float:
    """Plan in thought until the risk would be low enough, were every result as predicted."""
    planner = Planner(
        look.draws,
        task,
        look.survey(task),
        look.problem.measurable[task],
        HORIZON,
        np.zeros(0, dtype=np.int64),
        rng,
    )
    goal, halfway = look.allowed[task] / 2, planner.risk
    for wells in range(HORIZON):
        if planner.risk <= goal:
            return wells
        halfway = planner.risk if wells <= HORIZON // 2 else halfway
        planner.take(planner.best()[0])
    halvings = math.log2(max(halfway / planner.risk, 1.5))  # of the risk, each time the wells double
    return float(
        min(
            HORIZON * (planner.risk / goal) ** (1 / halvings),
            max(look.problem.measurable[task].sum() / 2, 8 * HORIZON),
        )
    )
