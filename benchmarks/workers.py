"""How much faster two workers finish a study than one. It needs two idle cores."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from harness import main

STUDY = ["simulate", "-d", "8", "--noise", "1", "--strategy", "goblin", "--strategy", "rage"]


def timed(jobs, seeds, folder):
    """The whole command, with its start-up, that of its workers, and the keeping of each run."""
    runs, kept = folder / f"{jobs}.csv", folder / f"{jobs}.db"
    settings = ["--seeds", str(seeds), "--jobs", str(jobs), "--keep", kept, "-o", runs]
    command = [sys.executable, "-c", "from goblin.cli import main; main()", *STUDY, *settings]
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started, pd.read_csv(runs)


def workers(options):
    """GOBLIN and RAGE on Sphere(8, 1) at noise SD 1"""
    seeds = len(options.seeds(160))
    with tempfile.TemporaryDirectory() as folder:
        studies = {jobs: timed(jobs, seeds, Path(folder)) for jobs in (1, 2)}
    alone, first = studies[1]
    for jobs, (seconds, runs) in studies.items():
        yield {
            "workers": jobs,
            "runs": len(runs),
            "seconds": seconds,
            "seconds within runs": runs["seconds"].sum(),
            "speed-up": alone / seconds,
            "same results": str(runs.drop(columns="seconds").equals(first.drop(columns="seconds"))),
        }


if __name__ == "__main__":
    main(__doc__, workers)
