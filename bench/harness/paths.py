"""A lasso path and its cross-validation, beside adelie on the same strengths."""

import statistics
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import peers, worker
from .gpucd import Gpucd
from .machine import cores
from .problems import Problem
from .processes import MeasurementError, call_apart
from .sitting import Row, ratio
from .training import side_repeats

STRENGTHS = 50
FOLDS = 5


def _adelie(folder: Path, loss: str, alphas: list[float], folds: int, limit: float, weights: Path) -> Row:
    """Fits the path without each fold, then on all rows. Ends with the first strength done after `limit`.

    Writes the last weights that it reached. Runs in a process of its own."""
    import adelie

    rows, labels = worker.read_arrays(folder)
    start = time.perf_counter()
    matrix = adelie.matrix.sparse(rows.tocsc().astype(np.float64), n_threads=cores())
    family = adelie.glm.binomial if loss == "logistic" else adelie.glm.gaussian
    converted = time.perf_counter()

    def late(_: Any) -> bool:
        return time.perf_counter() - converted > limit

    done = 0
    for fold in [*range(folds), -1]:
        kept = np.arange(len(labels)) % max(folds, 1) != fold
        state = adelie.grpnet(
            matrix,
            family(labels, weights=kept / kept.sum()),
            lmda_path=np.array(alphas),
            early_exit=False,
            exit_cond=late,
            n_threads=cores(),
            progress_bar=False,
        )
        done += len(state.lmdas)
        if late(state):
            break
    seconds = time.perf_counter() - converted
    worker.write_weights(weights, state.betas[-1].toarray().ravel(), state.intercepts[-1])
    return {
        "version": worker.version("adelie"),
        "convert": converted - start,
        "solver": seconds,
        "fits": done,
        "solver_over": done < (folds + 1) * len(alphas),
    }


def ours(gpucd: Gpucd, problem: Problem, options: list[str], target: float | None = None) -> Row:
    sitting = gpucd.sitting
    with sitting.measure("paths", f"{problem.data.workload} {' '.join(options)}") as row:
        runs = []
        for _ in range(side_repeats(gpucd)):
            rows = str(sitting.file(problem.data)), *gpucd.row_options(problem.data)
            limit = max(
                sitting.settings.run_limit, sitting.settings.deciding_limit if "cpu" in options else 0
            )
            runs.append(gpucd.train(*rows, "--loss", problem.loss, *options, limit=limit))
            if runs[-1].process.seconds > sitting.settings.fit_limit:
                break
        row["run"] = summary = runs[-1].summary
        row["seconds"] = statistics.median(run.process.seconds for run in runs)
        row |= gpucd.beside_floor(problem.data, row["seconds"])
        row |= {"target": target, "strengths": len(summary["path"]), "converged": summary["converged"]}
        # The saved model, by the judge, against a much longer run at its strength alone.
        saved = replace(problem, alpha=summary["alpha"], lambda_=summary["lambda"], best=None)
        verdict = gpucd.verdict(saved, runs[-1:])
        row |= {key: verdict[key] for key in ("error", "passed", "longer_passes", "unsure")}
    return row


def _theirs(gpucd: Gpucd, problem: Problem, own: Row, folds: int, folder: Path) -> Row:
    if "run" not in own:
        raise MeasurementError("not run, since it takes its strengths from gpucd's run, which failed")
    sitting = gpucd.sitting
    path, limit = own["run"]["path"], sitting.settings.path_limit
    weights = sitting.scratch("weights.tsv")
    fit = partial(_adelie, folder, problem.loss, [point["alpha"] for point in path], folds, limit, weights)
    row = call_apart(fit, sitting.limit(2 * limit + peers.START_LIMIT))
    if not folds:
        reached = path[row["fits"] - 1]
        objective = sitting.judge(replace(problem, alpha=reached["alpha"], lambda_=0.0), weights)
        row["above_gpucd"] = objective / reached["objective"] - 1
    read = peers.reading(sitting, problem.data, sitting.settings.load_limit)
    row["loading"], row["loading_over"] = read["seconds"] + row["convert"], read.get("over")
    row["seconds"], row["over"] = row["loading"] + row["solver"], row["loading_over"] or row["solver_over"]
    row["times_gpucd"] = ratio(row["seconds"], own["seconds"])
    return row


def cross_validate(gpucd: Gpucd, problem: Problem) -> None:
    count, target = (10, 3) if problem.data.workload == "mice" else (FOLDS, 2.5)
    ours(gpucd, problem, ["--cv", str(count)], target)


def paths(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    path = ours(gpucd, problem, ["--path", str(STRENGTHS)], 5)
    validated = ours(gpucd, problem, ["--cv", str(FOLDS)], 2.5)
    if not sitting.settings.path_limit:
        return
    with peers.arrays(sitting, problem.data) as folder:
        with sitting.measure("path_peers", f"{problem.data.workload} path, adelie") as alone:
            alone |= _theirs(gpucd, problem, path, 0, folder())
        with sitting.measure("path_peers", f"{problem.data.workload} {FOLDS} folds and path, adelie") as row:
            if alone.get("solver_over", True):
                raise MeasurementError("not run, since the path alone did not finish")
            row |= _theirs(gpucd, problem, validated, FOLDS, folder())
