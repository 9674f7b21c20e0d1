"""A cross-validated lasso path of counts on the CPU, beside glmnet and glum on the same strengths."""

import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from . import paths, peers, worker
from .gpucd import Gpucd
from .problems import Problem
from .processes import MeasurementError, OverLimitError, call_apart
from .sitting import Row, Sitting, ratio

GLMNET = """
folder <- commandArgs(TRUE)[1]
read <- function(name, what, size) {
    path <- file.path(folder, name)
    readBin(path, what, file.size(path) / size, size)
}
suppressMessages(library(glmnet))
x <- Matrix::sparseMatrix(j = read("indices", "integer", 4), p = read("indptr", "integer", 4),
                          x = read("data", "double", 4), index1 = FALSE)
y <- read("labels", "double", 8)
offsets <- read("offsets", "double", 8)
alphas <- read("alphas", "double", 8)
folds <- seq_along(y) %% as.integer(commandArgs(TRUE)[2]) + 1
seconds <- system.time(fit <- cv.glmnet(x, y, offset = offsets, family = "poisson", lambda = alphas,
                                        foldid = folds, standardize = FALSE))[["elapsed"]]
writeBin(as.vector(coef(fit, s = read("chosen", "double", 8))), file.path(folder, "weights"))
cat(as.character(packageVersion("glmnet")), seconds)
"""


def _glmnet(sitting: Sitting, folder: Path, limit: float) -> Row:
    if not shutil.which("Rscript"):
        raise MeasurementError("there is no Rscript")
    (folder / "fit.R").write_text(GLMNET)
    version, seconds = sitting.run(
        ["Rscript", folder / "fit.R", folder, str(paths.FOLDS)], limit
    ).output.split()
    return {"version": f"glmnet {version}", "solver": float(seconds)}


def _fit_glum(folder: Path) -> Row:
    from glum import GeneralizedLinearRegressor

    rows, labels = worker.read_arrays(folder)
    columns = rows.astype(np.float64).tocsc()
    offsets, alphas = np.fromfile(folder / "offsets"), np.fromfile(folder / "alphas")
    start = time.perf_counter()
    for fold in [*range(paths.FOLDS), -1]:
        kept = np.arange(len(labels)) % paths.FOLDS != fold
        fitted = GeneralizedLinearRegressor(
            family="poisson", l1_ratio=1, alpha_search=True, alpha=alphas.tolist()
        )
        fitted.fit(columns[kept], labels[kept], offset=offsets[kept])
    seconds = time.perf_counter() - start
    chosen = np.abs(alphas - np.fromfile(folder / "chosen")).argmin()
    np.append(fitted.intercept_path_[chosen], fitted.coef_path_[chosen]).tofile(folder / "weights")
    return {"version": worker.version("glum"), "solver": seconds}


def _glum(sitting: Sitting, folder: Path, limit: float) -> Row:
    return call_apart(partial(_fit_glum, folder), sitting.limit(limit))


def compare(gpucd: Gpucd, problem: Problem) -> None:
    """The peers' loading is left out, and they keep their default tolerances."""
    sitting = gpucd.sitting
    ours = paths.ours(gpucd, problem, ["--cv", str(paths.FOLDS), "--device", "cpu"])
    with peers.arrays(sitting, problem.data) as make_folder:
        for name, peer in ("glmnet", _glmnet), ("glum", _glum):
            with sitting.measure(
                "path_peers", f"{problem.data.workload} {paths.FOLDS} folds and path, {name}"
            ) as row:
                offsets = sitting.row_files(problem.data).get("--offsets")
                if "run" not in ours or not offsets or problem.loss != "poisson":
                    raise MeasurementError("not run, since it needs gpucd's path for counts with offsets")
                folder, run = make_folder(), ours["run"]
                np.array([point["alpha"] for point in run["path"]]).tofile(folder / "alphas")
                np.array([run["alpha"]]).tofile(folder / "chosen")
                try:
                    row |= peer(sitting, folder, sitting.settings.deciding_limit)
                    weights, dump = np.fromfile(folder / "weights"), sitting.scratch("weights.tsv")
                    worker.write_weights(dump, weights[1:], weights[0])
                    judged = sitting.judge(replace(problem, alpha=run["alpha"], lambda_=0.0), dump)
                    row["above_gpucd"] = judged / run["objective"] - 1
                except OverLimitError as stop:
                    row |= {"solver": stop.seconds, "solver_over": True, "over": True}
                row["times_gpucd"] = ratio(row["solver"], ours["seconds"])
