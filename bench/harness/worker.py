"""What a peer's worker process is asked to do. It holds one solver and its loaded data between calls."""

import importlib
import importlib.metadata
import os
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from . import class_judge
from .lbfgs import Array
from .machine import cores
from .problems import Problem
from .solvers import Solver

WARM_UP_ROWS = 500
_held: dict[str, Solver] = {}


def _quieten() -> None:
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def read_text(file: Path) -> float:
    """The seconds that XGBoost's reader, the fastest in the peers' packages, needs for a file."""
    import xgboost

    _quieten()
    start = time.perf_counter()
    matrix = xgboost.DMatrix(f"{file}?format=libsvm", nthread=cores())
    seconds = time.perf_counter() - start
    del matrix
    return seconds


def read_arrays(folder: Path, limit: int | None = None) -> tuple[Any, Array]:
    """The CSR matrix and labels that to_arrays wrote, or `limit` rows of them to warm up on.

    Those take labels from all over the file, which may be sorted by class."""
    labels = np.fromfile(folder / "labels", np.float64)
    labels = labels[:: max(1, len(labels) // limit)][:limit].copy() if limit else labels
    indptr = np.fromfile(folder / "indptr", np.int32, len(labels) + 1)
    indices = np.fromfile(folder / "indices", np.int32, indptr[-1])
    rows = sparse.csr_matrix((np.fromfile(folder / "data", np.float32, indptr[-1]), indices, indptr))
    rows.has_canonical_format = True  # as make_data writes them
    return rows, labels


def version(module: str) -> str:
    importlib.import_module(module)
    package = importlib.metadata.packages_distributions()[module][0]
    return f"{package} {importlib.metadata.version(package)}"


def warm_up(kind: type[Solver], folder: Path, problem: Problem, setting: float) -> None:
    """Solves a few rows, so that imports, compilers and the start of CUDA are not held against the peer."""
    _quieten()
    rows, labels = read_arrays(folder, WARM_UP_ROWS)
    rows = rows[:, np.unique(rows.indices)]  # Newton's method pays for empty columns too.
    # A strong penalty ends it soon, and an objective out of reach takes L-BFGS through all its code.
    easy = replace(problem, alpha=problem.alpha and 1e-3, lambda_=problem.lambda_ and 1e-2, best=0.0)
    kind(rows, labels, None).fit(easy, setting)


def load(kind: type[Solver], folder: Path) -> float:
    """The seconds of the peer's conversion."""
    rows, labels = read_arrays(folder)
    offsets = np.fromfile(folder / "offsets") if (folder / "offsets").exists() else None
    start = time.perf_counter()
    _held["solver"] = kind(rows, labels, offsets)
    return max(0.0, time.perf_counter() - start + _held["solver"].correction)


def fit(problem: Problem, setting: float) -> tuple[float, list[tuple[float, float]]]:
    """The seconds of one fit, and its trace."""
    solver = _held["solver"]
    start = time.perf_counter()
    solver.fit(problem, setting)
    return time.perf_counter() - start + solver.correction, solver.trace


def write_weights(path: Path, weights: Array, bias: float) -> None:
    """Writes what `gpucd dump` would, to nine digits."""
    keys = np.flatnonzero(weights)
    lines = (
        f"{key}\t{value:.9g}\n" for key, value in zip(keys.tolist(), weights[keys].tolist(), strict=True)
    )
    path.write_text(f"bias\t{float(bias):.9g}\n" + "".join(lines))


def dump(path: Path) -> None:
    write_weights(path, *map(np.squeeze, _held["solver"].model()))


def judge_classes(problem: Problem) -> float:
    """The last fit's objective. Its weights would take longer to print than to judge."""
    solver = _held["solver"]
    model = class_judge.Model(np.unique(solver.labels), *solver.model())
    return class_judge.objective(problem, solver.rows, solver.labels, model)
