"""Taking wells out of a plan one at a time, the least useful first, by rank-one updates."""

import numpy as np

from goblin.design.contrasts import Pairs, Precision
from goblin.problem.arrays import Floats

SHARPNESS = 12  # the power of its variance by which a pair's focus grows
PATIENCE = 12  # refusals in a row before giving up
ALONE = 1e-7  # a well whose leverage is this close to 1 is the only one to measure some direction


def trim(
    precision: Precision, counts: Floats, pairs: Pairs, focus: Floats, limit: float, wells: int
) -> Floats:
    """Remove up to so many `wells` from `counts` while the pairs' variances stay within `limit`.

    With g a well's leverage and h its influence, removing it adds h/(1 - g) to Σ focus·variance
    (Sherman and Morrison). `precision` is that of `counts`.
    """
    problem, base = precision.problem, precision.covariance
    arms, first, second = problem.arms, problem.cells[pairs.first], problem.cells[pairs.second]
    variances, factors = precision.measure(pairs)
    base_focus, unit = focus, variances.max()
    focus = base_focus * (variances / unit) ** SHARPNESS
    support = np.flatnonzero(counts)
    left, refused = counts[support], np.zeros(len(support), dtype=bool)
    rates, leverage = precision.influence(pairs, focus, factors)[support], base.variances()[support]
    updates, done, refusals = np.empty((wells, arms.dimension)), 0, 0

    def solve(vector: Floats) -> Floats:
        return np.asarray(base.solve(vector) + (updates[:done] @ vector) @ updates[:done])

    def attend(pair: int, more: float) -> None:
        """Give one pair more of the focus."""
        ends = arms.vectors(np.array([first[pair], second[pair]]))
        rates[:] += more * arms.means(solve(ends[0] - ends[1]).reshape(arms.dims))[support] ** 2
        focus[pair] += more

    while wells and refusals < PATIENCE:
        owed = base_focus * np.minimum(variances / unit, 1e3) ** SHARPNESS - focus
        if owed.max() > 0.5 * focus.mean():
            attend(int(owed.argmax()), float(owed.max()))
        loss = np.where(refused, np.inf, rates / np.maximum(1 - leverage, 1e-12))
        least = loss.min()
        if least == np.inf:
            break
        place = int((loss <= least + 1e-7 * abs(least)).argmax())
        column = solve(arms.vectors(support[place : place + 1])[0])
        reach = arms.means(column.reshape(arms.dims))
        slack = max(1 - reach[support[place]], 1e-12)
        shift = reach[first] - reach[second]
        after = variances + shift**2 / slack
        if after.max() > limit:
            refused[place], refusals = True, refusals + 1
            attend(int(after.argmax()), float(focus[after.argmax()] + focus.mean()))
            continue
        left[place] -= 1
        refused[place], variances, wells, refusals = not left[place], after, wells - 1, 0
        if slack > ALONE:
            pull = focus * shift
            spread = np.bincount(first, pull, arms.size) - np.bincount(second, pull, arms.size)
            across = arms.means(
                solve(arms.moments(np.asarray(spread, dtype=float)).ravel()).reshape(arms.dims)
            )[support]
            step = reach[support] / slack
            rates += step * (2 * across + step * (pull @ shift))
            leverage += step * reach[support]
            updates[done], done = column / np.sqrt(slack), done + 1
    trimmed = np.zeros(arms.size)
    trimmed[support] = left
    return trimmed
