"""One piece of work, how it travels to a worker, and what comes back."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle

from goblin.problem.errors import GoblinError
from goblin.simulation.runner.fingerprint import own_code

Row = dict[str, Any]  # text, numbers and tuples of text


@dataclass(frozen=True, eq=False)
class Job:
    """`work(seed)` gives a row, and depends on nothing else. Jobs share a `work` object where they can."""

    work: Callable[[int], Row]
    seed: int


@dataclass(frozen=True)
class Failure:
    """`kind` is what to raise if no job succeeds; `trace` is empty for an error raised on purpose."""

    message: str
    kind: type[GoblinError] = GoblinError
    trace: str = ""


Outcome = Row | Failure
DIED = Failure("the process that ran it died; it may have run out of memory")


def attempt(work: Callable[[int], Row], seed: int) -> Outcome:
    try:
        return work(seed)
    except GoblinError as error:
        return Failure(str(error), type(error))
    except (Exception, SystemExit) as error:
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        place = f"in {frame.f_code.co_qualname}, line {line}"
        return Failure(f"{type(error).__name__}: {error} ({place})", trace=traceback.format_exc())


def pack(jobs: Mapping[int, Job]) -> dict[int, bytes]:
    """Each job's work, ready to send. A class from a script or a notebook travels with its code."""
    works = {id(job.work): job.work for job in jobs.values()}
    try:
        parcels = {key: cloudpickle.dumps(work) for key, work in works.items()}
    except Exception as error:
        raise GoblinError(
            f"a strategy or an instance cannot be sent to another process ({error}); "
            "leave that part out of it, or run with jobs=1 and no cluster"
        ) from error
    return {index: parcels[id(job.work)] for index, job in jobs.items()}


def attempt_packed(parcel: bytes, seed: int, index: int, code: str) -> tuple[int, Outcome]:
    """On a worker. The parcel is opened inside the attempt, so that a missing module fails just this job."""
    if code != own_code():
        return index, Failure("a worker has another version of goblin; install the same one and restart it")
    return index, attempt(lambda seed: cloudpickle.loads(parcel)(seed), seed)
