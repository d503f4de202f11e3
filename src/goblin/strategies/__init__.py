"""What to measure next and when to stop. The names here are all that a new strategy needs."""

from goblin.problem.observations import Request, Results, Tally
from goblin.problem.problem import Problem
from goblin.strategies.protocol import Run, Strategy, Verdict

__all__ = ["Problem", "Request", "Results", "Run", "Strategy", "Tally", "Verdict"]
