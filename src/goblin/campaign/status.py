"""Where a search stands, as attributes and as sentences."""

import json
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from goblin.problem.problem import Problem
from goblin.strategies.protocol import Guarantee, Outlook, Verdict

Reason = Literal["confident", "budget", "exploring", "waiting"]

_ADVICE: dict[Reason, str] = {
    "confident": "Stop: the answer is settled at the confidence asked.",
    "budget": "Stop: the budget is spent. Confidence was not reached, so the leader is only a best guess.",
    "exploring": "Go on: the answer is not settled yet. Ask for the next plate.",
    "waiting": "Go on: the answer is not settled yet, and some wells are waiting for their results.",
}


Ids = tuple[Hashable, ...]  # (left,) or (left, right)


@dataclass(frozen=True)
class Standing:
    """One task's leader, the chance that it is a right answer, and the other pairs likeliest to be best."""

    task: Hashable | None
    leader: Ids
    settled: bool
    probability: float | None = None
    contenders: tuple[Ids, ...] = ()

    def __str__(self) -> str:
        text = f"{'The' if self.task is None else f'In {self.task}, the'} leader is {_spell(self.leader)}"
        if self.probability is not None:
            text += f", whose chance of being right is {min(math.floor(100 * self.probability), 99)}%"
        return text + (
            f". Contenders: {', '.join(map(_spell, self.contenders))}." if self.contenders else "."
        )


def _spell(ids: Ids) -> str:
    return " × ".join(map(str, ids))


def standings(problem: Problem, verdict: Verdict, outlook: Outlook | None) -> tuple[Standing, ...]:
    found = []
    for task, answer in enumerate(np.asarray(verdict.answers).tolist()):
        others = [] if outlook is None else [pair for pair in outlook.contenders[task] if pair != answer]
        labels = problem.labels(task * problem.candidates.shape[1] + np.array([answer, *others]))
        name = labels.pop("task").tolist()[0] if "task" in labels else None
        leader, *contenders = zip(*(column.tolist() for _, column in labels.items()), strict=True)
        chance = None if outlook is None else float(outlook.probability[task])
        found.append(Standing(name, leader, bool(verdict.settled[task]), chance, tuple(contenders)))
    return tuple(found)


@dataclass(frozen=True)
class Status:
    """`samples` counts results, past ones included; `assumptions` says what the guarantee rests on.

    `standings` has an entry for each task once there are results, `unmeasured` counts the candidates
    with no result of their own, and `wells_needed` is a rough range, from strategies with a posterior.
    """

    done: bool
    reason: Reason
    samples: int
    pending: int
    guarantee: Guarantee
    assumptions: str
    warnings: tuple[str, ...]
    standings: tuple[Standing, ...] = ()
    unmeasured: int | None = None
    wells_needed: tuple[int, int] | None = None
    aim: str = ""  # what "right" means, in the user's words and units

    @classmethod
    def from_json(cls, text: str) -> "Status":
        def frozen(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: frozen(entry) for key, entry in value.items()}
            return tuple(map(frozen, value)) if isinstance(value, list) else value

        values = frozen(json.loads(text))
        return cls(**values | {"standings": tuple(Standing(**entry) for entry in values["standings"])})

    @classmethod
    def of(cls, verdict: Verdict, problem: Problem, samples: int, pending: int) -> "Status":
        budget = problem.question.budget
        reason: Reason = "waiting" if pending else "exploring"
        if verdict.done:
            reason = "confident"
        elif budget is not None and samples >= budget:
            reason = "budget"
        done = reason in ("confident", "budget")
        warnings = tuple(verdict.warnings)
        return cls(done, reason, samples, pending, verdict.guarantee, verdict.assumptions, warnings)

    def __str__(self) -> str:
        count = f"{self.samples:,} result{'' if self.samples == 1 else 's'} so far"
        return "\n".join(
            [
                _ADVICE[self.reason],
                f"{count}, and {self.pending:,} pending." if self.pending else f"{count}.",
                *map(str, self.standings),
                *([self.aim] if self.aim and self.standings else []),
                *(
                    ["Very roughly {:,} to {:,} more wells are needed to be sure.".format(*self.wells_needed)]
                    if self.wells_needed and self.reason != "confident"
                    else []
                ),
                f"The guarantee of a confident stop is {self.guarantee}. {self.assumptions}".strip(),
                *(f"Warning: {warning}" for warning in self.warnings),
            ]
        )
