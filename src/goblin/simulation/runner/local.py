"""Jobs on this machine's cores."""

from collections.abc import Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from joblib import Parallel, delayed

from goblin.simulation.runner.fingerprint import own_code
from goblin.simulation.runner.job import DIED, Job, Outcome, attempt, attempt_packed, pack


def run_locally(jobs: Mapping[int, Job], workers: int) -> Iterator[tuple[int, Outcome]]:
    """Outcomes as they finish. One worker is this process."""
    if workers == 1:
        yield from ((index, attempt(job.work, job.seed)) for index, job in jobs.items())
        return
    parcels = pack(jobs)

    def send(indices: list[int]) -> Iterator[tuple[int, Outcome]]:
        calls = [delayed(attempt_packed)(parcels[i], jobs[i].seed, i, own_code()) for i in indices]
        for index, outcome in Parallel(workers, return_as="generator_unordered", batch_size=1)(calls):
            del parcels[index]
            yield index, outcome

    while parcels:
        try:
            yield from send(list(parcels))
        except BrokenProcessPool:  # it does not say whose worker died, so the suspects run one by one
            for index in list(islice(parcels, workers)):
                try:
                    yield from send([index])
                except BrokenProcessPool:
                    del parcels[index]
                    yield index, DIED
