"""Which jobs are still to do, where they run, and what is said of those that fail."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import rich.progress
from joblib import cpu_count
from rich.console import Console

from goblin.campaign.checks import whole
from goblin.problem.errors import GoblinError, LimitError
from goblin.simulation.runner.cluster import run_on_cluster
from goblin.simulation.runner.fingerprint import fingerprint
from goblin.simulation.runner.job import Failure, Job, Outcome
from goblin.simulation.runner.kept import open_kept
from goblin.simulation.runner.local import run_locally

Progress = bool | Callable[[int, int], None] | None
WORKERS_A_CORE = 8  # at most; each is a process with its own copy of the libraries


class FailedRunsWarning(UserWarning):
    """Some runs of a study raised an error. Their rows say which."""


@dataclass(frozen=True)
class Runner:
    """The arguments of `simulate` that change how a study runs, and never its results."""

    jobs: int = 1
    cluster: str | None = None
    keep: str | os.PathLike[str] | None = None
    progress: Progress = None

    def __post_init__(self) -> None:
        most = WORKERS_A_CORE * cpu_count()
        if self.jobs != -1 and whole("jobs, unless it is -1 for all cores,", self.jobs) > most:
            raise LimitError(f"{self.jobs:,} jobs were asked for; the limit on this machine is {most:,}")
        if self.cluster is not None and not (isinstance(self.cluster, str) and self.cluster.strip()):
            raise GoblinError(f"cluster is a scheduler's address, like tcp://host:8786, not {self.cluster!r}")
        if self.keep is not None and not isinstance(self.keep, str | os.PathLike):
            raise GoblinError(f"keep is the name of a file, not {self.keep!r}")

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        """An outcome for each job, in order. Failures are warned of and not kept; if all fail, it raises."""
        outcomes: dict[int, Outcome] = {}
        with ExitStack() as stack:
            kept = None
            if self.keep is not None:
                prints = {work: fingerprint(work) for work in {job.work for job in jobs}}
                kept = stack.enter_context(open_kept(Path(self.keep)))
                found = (kept.get(prints[job.work], job.seed) for job in jobs)
                outcomes = {index: row for index, row in enumerate(found) if row is not None}
            show = stack.enter_context(_showing(self.progress, len(outcomes), len(jobs)))
            for index, outcome in self._finish({i: job for i, job in enumerate(jobs) if i not in outcomes}):
                outcomes[index] = outcome
                if kept is not None and not isinstance(outcome, Failure):
                    kept.put(prints[jobs[index].work], jobs[index].seed, outcome)
                show(len(outcomes), len(jobs))
        ordered = [outcomes[index] for index in range(len(jobs))]
        _report([outcome for outcome in ordered if isinstance(outcome, Failure)], len(jobs))
        return ordered

    def _finish(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, Outcome]]:
        if not jobs:
            return iter(())
        if self.cluster is not None:
            return run_on_cluster(jobs, self.cluster)
        workers = cpu_count() if self.jobs == -1 else int(self.jobs)
        # A last job still gets a process of its own: it may be the one that killed its worker before.
        return run_locally(jobs, min(workers, max(len(jobs), 2)))


@contextmanager
def _showing(progress: Progress, done: int, total: int) -> Iterator[Callable[[int, int], None]]:
    if callable(progress):
        if done:
            progress(done, total)
        yield progress
        return
    console = Console(stderr=True)
    with rich.progress.Progress(
        rich.progress.BarColumn(),
        "{task.completed:,} of {task.total:,} runs",
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not (progress and (console.is_terminal or console.is_jupyter)),
    ) as bar:
        task = bar.add_task("", completed=done, total=total)
        yield lambda done, _: bar.update(task, completed=done)


def _report(failures: list[Failure], total: int) -> None:
    if not failures:
        return
    first = failures[0]
    if len(failures) == total:
        error = first.kind(
            f"every run failed, the first with {first.message}" if first.trace else first.message
        )
        if first.trace:
            error.add_note(first.trace)
        raise error
    message = f"{len(failures):,} of {total:,} runs failed, the first with: {first.message}"
    warnings.warn(message, FailedRunsWarning, stacklevel=4)
