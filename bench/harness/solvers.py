"""The peers' own calls, behind one interface. Each package is imported only where it is used."""

import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from .lbfgs import Array, Lbfgs
from .machine import cores
from .problems import Problem

MAX_ITERATIONS = 100_000


def densest(rows: Any) -> Any:
    """As an array, if a quarter of the cells have entries."""
    return rows.toarray() if 4 * rows.nnz >= rows.shape[0] * rows.shape[1] else rows


class Solver(ABC):
    """Making one converts a CSR matrix to the peer's own form, which counts as loading."""

    # Added to the time that the last call took, for work that a user would or would not have waited for.
    correction = 0.0

    def __init__(self, rows: Any, labels: Array, offsets: Array | None) -> None:
        self.rows, self.labels, self.offsets = rows, labels, offsets
        self.trace: list[tuple[float, float]] = []  # seconds and objectives, if the last fit knows them
        self.convert()

    @abstractmethod
    def convert(self) -> None: ...

    @abstractmethod
    def fit(self, problem: Problem, setting: float) -> None: ...

    @abstractmethod
    def model(self) -> tuple[Array, Array]:
        """The last fit's weights, by key and then by any class, and its bias."""


class Liblinear(Solver):
    """The setting is -e."""

    def convert(self) -> None:
        from liblinear import liblinearutil

        self.loaded = liblinearutil.problem(self.labels, self.rows, bias=1)

    def fit(self, problem: Problem, setting: float) -> None:
        from liblinear import liblinearutil

        cost = 1 / ((problem.alpha or problem.lambda_) * len(self.labels))
        options = f"-s {6 if problem.alpha else 0} -c {cost} -e {setting} -B 1 -R -m {cores()} -q"
        self.fitted = liblinearutil.train(self.loaded, options)

    def model(self) -> tuple[Array, Array]:
        sign = 1 if self.fitted.get_labels()[0] > 0 else -1
        weights = sign * np.ctypeslib.as_array(self.fitted.w, (self.rows.shape[1] + 1,))
        return weights[:-1], weights[-1]


class Xgboost(Solver):
    """gblinear with its parallel updater. The setting is the rounds; more rounds go on from the last fit."""

    # With the base score that stands for a margin of 0.
    objectives: ClassVar = {
        "logistic": ("binary:logistic", 0.5),
        "squared": ("reg:squarederror", 0),
        "poisson": ("count:poisson", 1),
    }

    def convert(self) -> None:
        import xgboost

        start = time.perf_counter()
        self.matrix = xgboost.DMatrix(self.rows, self.labels, base_margin=self.offsets, nthread=cores())
        built = time.perf_counter()
        # Its reader leaves a DMatrix, so only the transposing counts: the first round less the second.
        booster = self._booster({})
        booster.update(self.matrix, 0)
        first = time.perf_counter()
        booster.update(self.matrix, 1)
        self.correction = -(built - start) - 2 * (time.perf_counter() - first)
        self.problem: Problem | None = None
        self.rounds, self.seconds = 0, 0.0

    def _booster(self, options: dict[str, Any]) -> Any:
        import xgboost

        return xgboost.Booster(
            {"booster": "gblinear", "updater": "shotgun", "nthread": cores(), **options}, [self.matrix]
        )

    def fit(self, problem: Problem, setting: float) -> None:
        start = time.perf_counter()
        if problem != self.problem or setting <= self.rounds:
            objective, zero = self.objectives[problem.loss]
            self.booster = self._booster(
                {
                    "objective": objective,
                    "base_score": zero,
                    "alpha": problem.alpha,
                    "lambda": problem.lambda_,
                }
            )
            self.problem, self.rounds, self.seconds = problem, 0, 0.0
        for number in range(self.rounds, int(setting)):
            self.booster.update(self.matrix, number)
        self.rounds, self.correction = int(setting), self.seconds
        self.seconds += time.perf_counter() - start

    def model(self) -> tuple[Array, Array]:
        # Its JSON takes seconds for a million weights. In UBJSON they are one big-endian array.
        array = self.booster.save_raw("ubj").partition(b"weights[$d#L")[2]
        weights = np.frombuffer(array, ">f4", int.from_bytes(array[:8], "big"), offset=8)
        return weights[:-1], weights[-1]


class SnapDual(Solver):
    """Snap ML, for L2. The setting is the epochs."""

    on_gpu = False

    def convert(self) -> None:
        self.matrix = self.rows

    def fit(self, problem: Problem, setting: float) -> None:
        import snapml

        kind = snapml.LogisticRegression if problem.loss == "logistic" else snapml.LinearRegression
        self.fitted = kind(
            max_iter=int(setting),
            tol=0.0,
            regularizer=(problem.alpha or problem.lambda_) * len(self.labels),
            penalty="l1" if problem.alpha else "l2",
            dual=not problem.alpha,
            fit_intercept=not problem.alpha,
            use_gpu=self.on_gpu,
            n_jobs=256 if self.on_gpu else cores(),
        )
        self.fitted.fit(self.matrix, self.labels)

    def model(self) -> tuple[Array, Array]:
        return self.fitted.coef_.ravel(), self.fitted.intercept_[0]


class SnapPrimal(SnapDual):
    """For L1. Its own intercept stays 0 on sparse data, so it gets a column too large to feel the penalty."""

    constant = 100

    def convert(self) -> None:
        column = sparse.csc_matrix(np.full((len(self.labels), 1), self.constant, np.float32))
        self.matrix = sparse.hstack([self.rows.tocsc(), column], format="csc")

    def model(self) -> tuple[Array, Array]:
        weights = self.fitted.coef_.ravel()
        return weights[:-1], weights[-1] * self.constant


class SnapGpuDual(SnapDual):
    on_gpu = True


class SnapGpuPrimal(SnapPrimal):
    on_gpu = True


class HostLbfgs(Solver):
    """The baseline on SciPy. The setting is the error at which it stops, knowing the best objective."""

    def convert(self) -> None:
        self.method = Lbfgs(np, self.rows, self.labels, np.asarray)

    def fit(self, problem: Problem, setting: float) -> None:
        start = time.perf_counter()
        self.trace = []
        for objective, point in self.method.iterate(problem.lambda_):
            self.trace.append((time.perf_counter() - start, objective))
            self.point = point
            if problem.best is None or objective <= problem.best * (1 + setting):
                break

    def model(self) -> tuple[Array, Array]:
        point = self.method.to_host(self.point)
        return point[:-1], point[-1]


class CupyLbfgs(HostLbfgs):
    def convert(self) -> None:
        import cupy
        from cupyx.scipy.sparse import csr_matrix

        arrays = tuple(cupy.asarray(array) for array in (self.rows.data, self.rows.indices, self.rows.indptr))
        self.method = Lbfgs(
            cupy, csr_matrix(arrays, shape=self.rows.shape), cupy.asarray(self.labels), cupy.asnumpy
        )
        self.method.rows.has_canonical_format = True
        cupy.cuda.runtime.deviceSynchronize()
