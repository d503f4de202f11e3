"""Where a search stands, as attributes and as sentences."""

from dataclasses import dataclass
from typing import Literal

from goblin.problem.problem import Problem
from goblin.strategies.protocol import Guarantee, Verdict

Reason = Literal["confident", "budget", "exploring", "waiting"]

_ADVICE: dict[Reason, str] = {
    "confident": "Stop: the answer is settled at the confidence asked.",
    "budget": "Stop: the budget is spent. Confidence was not reached, so the leader is only a best guess.",
    "exploring": "Go on: the answer is not settled yet. Ask for the next plate.",
    "waiting": "Go on: the answer is not settled yet, and some wells are waiting for their results.",
}


@dataclass(frozen=True)
class Status:
    """`samples` counts results, past ones included; `assumptions` says what the guarantee rests on."""

    done: bool
    reason: Reason
    samples: int
    pending: int
    guarantee: Guarantee
    assumptions: str
    warnings: tuple[str, ...]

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
                f"The guarantee of a confident stop is {self.guarantee}. {self.assumptions}".strip(),
                *(f"Warning: {warning}" for warning in self.warnings),
            ]
        )
