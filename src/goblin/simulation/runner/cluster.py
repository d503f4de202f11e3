"""Jobs on a Dask cluster."""

import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError

from goblin.problem.errors import GoblinError
from goblin.simulation.runner.fingerprint import own_code
from goblin.simulation.runner.job import DIED, Job, Outcome, attempt_packed, pack

PATIENCE = 10.0  # seconds to wait for the scheduler


def run_on_cluster(jobs: Mapping[int, Job], address: str) -> Iterator[tuple[int, Outcome]]:
    """Outcomes as they finish. Leaving early withdraws the jobs that have not begun."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise GoblinError(
            "a cluster needs Dask; install goblin with its extra, goblin-bandits[dask]"
        ) from None
    parcels = pack(jobs)
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GoblinError(
            f"cannot reach a Dask scheduler at {address} ({error}); its address looks like tcp://host:8786"
        ) from None
    with client:
        if not client.nthreads():
            warnings.warn(f"the cluster at {address} has no workers yet; waiting for some", stacklevel=1)
        sent = {parcel: client.submit(bytes, parcel) for parcel in set(parcels.values())}
        futures = client.map(
            attempt_packed,
            [sent[parcels[index]] for index in jobs],
            [job.seed for job in jobs.values()],
            list(jobs),
            code=own_code(),
            pure=False,
        )
        indices = dict(zip(futures, jobs, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()[1]
            except KilledWorker:
                outcome = DIED
            except (CancelledError, OSError, ImportError) as error:
                raise GoblinError(f"the cluster at {address} could not finish the study: {error!r}") from None
            yield indices[future], outcome
