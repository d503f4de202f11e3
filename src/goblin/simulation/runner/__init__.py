"""Many independent jobs, here or on a cluster, kept as they finish. It knows nothing of bandits."""

from goblin.simulation.runner.job import Failure, Job, Row
from goblin.simulation.runner.runner import FailedRunsWarning, Progress, Runner

__all__ = ["FailedRunsWarning", "Failure", "Job", "Progress", "Row", "Runner"]
