"""The parts on many classes: PyTorch and scikit-learn as peers, and the growth with the classes."""

import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from . import class_judge, peers, torch_lbfgs, worker
from .class_judge import Model
from .gpucd import Gpucd
from .problems import TOLERANCE, Data, Problem
from .processes import MeasurementError, call_apart
from .sitting import PREPARATION_LIMIT, Row, ratio
from .solvers import MAX_ITERATIONS
from .training import side_repeats

SMALL_PROBE_ROWS = 30_000
GROWTH_ROWS = 50_000
GROWTH_CLASSES = (10, 100, 1000)


def _torch(file: Path, device: str, problem: Problem, best: float, limit: float) -> Row:
    warnings.simplefilter("ignore")
    # Starting CUDA and its libraries is not held against it.
    small = torch_lbfgs.upload(np.eye(64, dtype=np.float32), np.arange(64) % 8, None, device)
    torch_lbfgs.fit(small, replace(problem, lambda_=0.1), 0, torch_lbfgs.WARM_UP_SECONDS)
    start = time.perf_counter()
    rows, labels = class_judge.read_rows(file)
    classes, positions = np.unique(labels, return_inverse=True)
    tensors = torch_lbfgs.upload(rows, positions, None, device)
    loaded = time.perf_counter()
    weights, bias, evaluations = torch_lbfgs.fit(tensors, problem, best * (1 + 0.98 * TOLERANCE), limit)
    solved = time.perf_counter()
    error = class_judge.objective(problem, rows, labels, Model(classes, weights, bias)) / best - 1
    return {
        "version": worker.version("torch"),
        "loading": loaded - start,
        "solver": solved - loaded,
        "error": error,
        "iterations": evaluations,
    }


def _densify(folder: Path, file: Path) -> None:
    rows, labels = worker.read_arrays(folder)
    np.save(file, rows.toarray())
    np.savetxt(file.with_suffix(".labels"), labels, "%d")


def _contest(gpucd: Gpucd, name: str, ours: Row, peer: Callable[[], Row]) -> None:
    sitting = gpucd.sitting
    with sitting.measure("class_peers", name) as row:
        if "seconds" not in ours:
            raise MeasurementError("not run, since gpucd's run failed")
        row |= peer()
        row["over"] = row["solver_over"] = not row["error"] <= TOLERANCE
        row["seconds"] = row["loading"] + row["solver"]
        row |= {"gpucd": ours["seconds"], "times_gpucd": ratio(row["seconds"], ours["seconds"])}


def pytorch(gpucd: Gpucd, problem: Problem) -> None:
    """PyTorch has no reader for text, so it gets such data as a dense .npy file."""
    sitting = gpucd.sitting

    def peer() -> Row:
        file = sitting.file(problem.data)
        if not problem.data.is_probe:
            file = sitting.scratch("dense.npy")
            with peers.arrays(sitting, problem.data) as folder:
                call_apart(partial(_densify, folder(), file), sitting.limit(PREPARATION_LIMIT))
        device, limit = "cpu" if sitting.settings.device == "cpu" else "cuda", sitting.settings.fit_limit
        fit = partial(_torch, file, device, problem, gpucd.best(problem), limit)
        return call_apart(fit, sitting.limit(limit + PREPARATION_LIMIT))

    _contest(gpucd, f"{problem.name}, PyTorch's L-BFGS", gpucd.plain(problem), peer)


def _scikit(file: Path, problem: Problem, dual: bool, best: float, limit: float) -> Row:
    """Tightens the tolerance until the model passes, or a fit has taken `limit` seconds."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    warnings.simplefilter("ignore")
    start = time.perf_counter()
    rows, labels = class_judge.read_rows(file)
    row: Row = {"loading": time.perf_counter() - start, "version": worker.version("sklearn")}
    kind = partial(LinearSVC, dual=dual, fit_intercept=False) if problem.one_vs_rest else LogisticRegression
    for tolerance in peers.TOLERANCES:
        start = time.perf_counter()
        fitted = kind(C=1 / (problem.lambda_ * len(labels)), tol=tolerance, max_iter=MAX_ITERATIONS)
        fitted.fit(rows, labels)
        row |= {"solver": time.perf_counter() - start, "setting": tolerance}
        model = Model(fitted.classes_, fitted.coef_.T, fitted.intercept_)
        row["error"] = class_judge.objective(problem, rows, labels, model) / best - 1
        if row["error"] <= TOLERANCE or row["solver"] > limit:
            break
    return row


def _ours(gpucd: Gpucd, name: str, problem: Problem) -> Row:
    """No best objective is known, so the peers must come near the judge's figure for this model."""
    with gpucd.sitting.measure("classes", name) as row:
        runs = [
            gpucd.solve(problem, "--device", "cpu", limit=gpucd.sitting.settings.deciding_limit)
            for _ in range(side_repeats(gpucd))
        ]
        row["objective"] = gpucd.objective(problem, runs[-1])
        row |= {key: runs[-1].summary[key] for key in ("gap", "passes")}
        row["error"] = abs(row["objective"] / runs[-1].summary["objective"] - 1)
        row["passed"] = runs[-1].process.status == 0 and row["error"] <= TOLERANCE / 100
        row["same_bytes"] = len({run.digest for run in runs}) == 1 if len(runs) > 1 else None
        row["seconds"] = statistics.median(run.process.seconds for run in runs)
    return row


def scikit(gpucd: Gpucd, problem: Problem) -> None:
    """On the CPU: a small probe against LogisticRegression, or text against LIBLINEAR's two solvers."""
    sitting = gpucd.sitting
    if problem.data.is_probe:
        rows = max(1000, round(SMALL_PROBE_ROWS * sitting.settings.scale))
        problem = replace(problem, data=replace(problem.data, rows=rows), best=None)
        name, rivals = f"{problem.name}, {rows:,} rows", {"LogisticRegression": False}
    else:
        problem = replace(problem, loss="squared_hinge", one_vs_rest=True, best=None)
        name, rivals = (
            f"{problem.name}, one against the rest",
            {"LIBLINEAR, dual": True, "LIBLINEAR, primal": False},
        )
    ours, limit = _ours(gpucd, name, problem), sitting.settings.fit_limit

    def peer(dual: bool) -> Row:
        fit = partial(_scikit, sitting.file(problem.data), problem, dual, ours["objective"], limit)
        return call_apart(fit, sitting.limit(peers.SEARCH_LIMITS * limit + PREPARATION_LIMIT))

    for rival, dual in rivals.items():
        _contest(gpucd, f"{name}: {rival}", ours, partial(peer, dual))


def growth(gpucd: Gpucd, problem: Problem) -> None:
    """As many rows in ever more classes. Where cost is linear in them, the last columns are level."""
    rows = max(10 * max(GROWTH_CLASSES), round(GROWTH_ROWS * gpucd.sitting.settings.scale))
    for label, options in ("softmax", ()), ("one against the rest", ("--loss", "logistic", "--one-vs-rest")):
        for classes in GROWTH_CLASSES:
            with gpucd.sitting.measure("outputs", f"{label}, {classes:,} classes") as row:
                posed = replace(problem, data=Data(f"probe{classes}", rows))
                trained = gpucd.solve(posed, *options)
                row |= {key: trained.summary[key] for key in ("passes", "converged")}
                row["seconds"], row["solver"] = trained.process.seconds, trained.summary["seconds"]["solve"]
                row["device_bytes"] = trained.summary["peak_device_bytes"]
                row["host_bytes"] = trained.process.peak_bytes
                row["pass_seconds_each"] = row["solver"] / row["passes"] / classes
                row["device_bytes_each"] = row["device_bytes"] / classes
