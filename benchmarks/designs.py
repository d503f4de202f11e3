"""Time the design solvers against cvxpy's open solvers, on one thread, and print Markdown tables.

    uv run python benchmarks/designs.py [--cap SECONDS]

Each run has a process of its own, so that it can be stopped at the cap and its memory measured.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from goblin.design import Arms, d_optimal, e_optimal, xy_optimal

GAP = 1e-3
SPEED_UP = 10
OURS = {"D": d_optimal, "E": e_optimal, "XY": xy_optimal}
CASES = [("D", 1000, 20), ("E", 1000, 36), ("XY", 100, 20)]
TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def sphere(count: int, dimension: int, seed: int = 0) -> np.ndarray:
    rows = np.random.default_rng(seed).standard_normal((count, dimension))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def differences(arms: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(len(arms), 1)
    return arms[first] - arms[second]


def squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("na,nb->nab", rows, rows).reshape(len(rows), -1)


def value_of(criterion: str, arms: np.ndarray, weights: np.ndarray) -> float:
    """The criterion at the given weights, computed the same way for both sides."""
    weights = np.maximum(weights, 0) / np.maximum(weights, 0).sum()
    information = (arms.T * weights) @ arms
    if criterion == "E":
        return float(np.linalg.eigvalsh(information)[0])
    directions = arms if criterion == "D" else differences(arms)
    return float((directions * np.linalg.solve(information, directions.T).T).sum(axis=1).max())


def run_ours(criterion: str, arms: np.ndarray | Arms, gap: float = GAP, repeats: int = 1) -> dict:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        design = OURS[criterion](arms, gap=gap)
        times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": float(np.median(times)), "design": design, "megabytes": peak / 1e6}


def run_peer(criterion: str, arms: np.ndarray, solver: str, tolerance: float) -> dict:
    """One semidefinite programme with vectorised constraints. The clock starts after the import."""
    import cvxpy as cp

    start, (count, dimension) = time.process_time(), arms.shape
    # Weights of mean 1 and information near the identity are the scaling that suits the solvers.
    weights = cp.Variable(count, nonneg=True)
    moments = squares(arms).T * (dimension / count)
    information = cp.reshape(moments @ weights, (dimension, dimension), order="C")
    constraints, bound = [cp.sum(weights) == count], cp.Variable()
    if criterion == "D":
        objective = cp.Maximize(cp.log_det(information))
    elif criterion == "E":
        objective = cp.Maximize(bound)
        constraints.append(information >> bound * np.eye(dimension))
    else:
        inverse, identity = cp.Variable((dimension, dimension), symmetric=True), np.eye(dimension)
        objective = cp.Minimize(bound)
        constraints.append(cp.bmat([[information, identity], [identity, inverse]]) >> 0)
        constraints.append(squares(differences(arms)) @ cp.vec(inverse, order="C") <= bound)
    names = ("eps_abs", "eps_rel") if solver == "SCS" else ("tol_gap_abs", "tol_gap_rel", "tol_feas")
    options = dict.fromkeys(names, tolerance) | ({} if solver == "SCS" else {"max_threads": 1})
    cp.Problem(objective, constraints).solve(solver=solver, **options)
    return {"seconds": time.process_time() - start, "value": value_of(criterion, arms, weights.value)}


def run_warm_peer(criterion: str, arms: np.ndarray, solver: str, tolerance: float) -> dict:
    """A tiny problem goes first, so that no one-off loading is charged to the peer."""
    run_peer(criterion, sphere(6, 2), solver, tolerance)
    return run_peer(criterion, arms, solver, tolerance)


def _on_one_thread(job: Callable[[], dict]) -> dict:
    with threadpool_limits(1):
        return job()


def isolated(job: Callable[[], dict], cap: float | None = None) -> dict | None:
    """The job's result, or None if it is still running at the cap."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_on_one_thread, (job,)).get(cap)
        except multiprocessing.TimeoutError:
            return None


def fastest_peer(criterion: str, arms: np.ndarray, optimum: float, cap: float) -> dict | None:
    """The quickest run of any solver, each at the loosest tolerance that lands within the gap."""
    best = None
    for solver in ("SCS", "CLARABEL"):
        for tolerance in TOLERANCES:
            patience = cap if best is None else min(cap, 2 * best["seconds"] + 3)
            run = isolated(partial(run_warm_peer, criterion, arms, solver, tolerance), patience)
            print(criterion, solver, tolerance, run or "stopped", file=sys.stderr)
            if run is None or (best is not None and run["seconds"] > best["seconds"]):
                break
            if abs(run["value"] / optimum - 1) <= GAP:
                best = run | {"solver": f"{solver}, {tolerance:g}"}
                break
    return best


def against_peer(cap: float) -> None:
    print(
        "| Design | goblin | Value | Gap | Support | cvxpy | Solver, tolerance | Value | Speed-up | Target |"
    )
    print("|---" * 10 + "|")
    for criterion, count, dimension in CASES:
        arms = sphere(count, dimension)
        ours = isolated(partial(run_ours, criterion, arms, repeats=3))
        design = ours["design"]
        optimum = OURS[criterion](arms, gap=1e-5).value
        peer = fastest_peer(criterion, arms, optimum, cap)
        ratio = (peer["seconds"] if peer else cap) / ours["seconds"]
        theirs = f"over {cap:.0f} s | none | | over "
        if peer:
            theirs = f"{peer['seconds']:.2f} s | {peer['solver']} | {peer['value']:.5g} | "
        print(
            f"| {criterion} {count:,} × {dimension} | {ours['seconds']:.3f} s "
            f"| {value_of(criterion, arms, design.weights):.5g} | {design.gap:.3%} "
            f"| {np.count_nonzero(design.weights)} | {theirs}{ratio:.1f}× "
            f"| {'met' if ratio >= SPEED_UP and design.gap <= GAP else 'missed'} |",
            flush=True,
        )


def at_scale() -> None:
    print("\n| Design | Time | Value | Gap | Support | Peak memory | Target |\n" + "|---" * 7 + "|")
    grid = Arms(sphere(100, 10), sphere(100, 10, seed=1))
    for name, criterion, arms, gap, megabytes in [
        ("D 10,000 × 50", "D", sphere(10_000, 50), GAP, np.inf),
        ("XY 100 × 100 pairs, 10 features a side", "XY", grid, 0.01, 1000),
    ]:
        run = isolated(partial(run_ours, criterion, arms, gap))
        design = run["design"]
        print(
            f"| {name} | {run['seconds']:.1f} s | {design.value:.5g} | {design.gap:.3%} "
            f"| {np.count_nonzero(design.weights):,} | {run['megabytes']:.0f} MB "
            f"| {'met' if design.gap <= gap and run['megabytes'] <= megabytes else 'missed'} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cap", type=float, default=60.0, help="seconds allowed for each run of cvxpy")
    against_peer(parser.parse_args().cap)
    at_scale()
