"""Runs gathered into one row for each strategy and instance."""

from typing import Any

import numpy as np
import pandas as pd


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over the seeds of `simulate` or `replay`.

    `stopped` is the share of runs that ended confident. `error_rate` is the share of all answers, one a
    task, that were wrong; `wrong_stops` counts only those of confident runs, as a share of the same total.
    """
    groups = runs.groupby(["strategy", "instance"], sort=False)
    return pd.DataFrame([{"strategy": s, "instance": i, **_row(group)} for (s, i), group in groups])


def _row(runs: pd.DataFrame) -> dict[str, Any]:
    samples, stopped = runs["samples"].to_numpy(dtype=float), runs["reason"] == "confident"
    answers = runs["answer"].value_counts()
    return {
        "runs": len(runs),
        "samples": samples.mean(),
        "samples_geomean": np.exp(np.log(samples).mean()) if samples.all() else 0.0,
        "share": runs["share"].mean(),
        "regret": runs["regret"].mean(),
        "regret_se": runs["regret"].sem(),
        "stopped": stopped.mean(),
        "error_rate": runs["wrong"].sum() / runs["tasks"].sum(),
        "wrong_stops": runs["wrong"][stopped].sum() / runs["tasks"].sum(),
        "answer": answers.index[0],
        "answer_share": answers.iloc[0] / len(runs),
        "guarantee": ", ".join(runs["guarantee"].unique()),
        "seconds": runs["seconds"].mean(),
    }
