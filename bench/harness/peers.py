"""Runs the peers: finds the loosest setting of each that passes the judge, and times it."""

import contextlib
import math
import shutil
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from . import scikit, solvers, torch_lbfgs, worker
from .gpucd import Gpucd
from .problems import TOLERANCE, Data, Problem
from .processes import MeasurementError, OverLimitError, Worker
from .sitting import Row, Sitting, ratio

START_LIMIT = 30.0
CONVERSION_LIMIT = 40.0
WOULD_NOT_START = "would not start"
FAR_ERROR = 30 * TOLERANCE
SEARCH_LIMITS = 3  # a search ends once it has taken this many times the limit of one


@dataclass(frozen=True)
class Peer:
    module: str
    solver: type[solvers.Solver]
    solves: Callable[[Problem], bool]
    settings: tuple[float, ...]  # from loose to tight
    stride: int = 2  # settings to advance while the error is far from the tolerance
    kind: str = "cpu"  # or "gpu"; or "baseline", of which only the solver's time counts
    on_host: tuple[str, type[solvers.Solver]] | None = None  # the module and solver under --device cpu

    def gave_up(self, attempt: Row) -> bool:
        """It ended by itself at its tightest tolerances. Settings that rise are rounds: more would help."""
        is_tightest = attempt["setting"] in self.settings[-self.stride :]
        return attempt["error"] is not None and is_tightest and self.settings[-1] < self.settings[0]


def _counts(per_doubling: int) -> tuple[float, ...]:
    return tuple(sorted({round(2 * 2 ** (step / per_doubling)) for step in range(12 * per_doubling)}))


def _l2_logistic(problem: Problem) -> bool:
    return problem.loss == "logistic" and _l2(problem)


def _l1(problem: Problem) -> bool:
    return problem.loss in ("logistic", "squared") and not problem.lambda_


def _l2(problem: Problem) -> bool:
    return not problem.alpha


TOLERANCES = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7)
GRADIENTS = (3.0, 1.0, 0.3, *TOLERANCES)  # an unscaled column's stays large until Newton's last step
STOPPING_ERRORS = (TOLERANCE, 0.98 * TOLERANCE, 0.9 * TOLERANCE, 0.5 * TOLERANCE)
PEERS = {
    "lbfgs": Peer(
        "cupy", solvers.CupyLbfgs, _l2_logistic, STOPPING_ERRORS, 1, "baseline", ("scipy", solvers.HostLbfgs)
    ),
    "torch": Peer(
        "torch", torch_lbfgs.GpuTorch, _l2, STOPPING_ERRORS, 1, "gpu", ("torch", torch_lbfgs.HostTorch)
    ),
    "liblinear": Peer("liblinear", solvers.Liblinear, lambda problem: problem.loss == "logistic", TOLERANCES),
    "xgboost": Peer("xgboost", solvers.Xgboost, lambda problem: problem.loss != "softmax", _counts(3), 3),
    "scikit-learn": Peer(
        "sklearn", scikit.Scikit, lambda problem: _l2(problem) or problem.loss == "squared", TOLERANCES
    ),
    "scikit-newton": Peer(
        "sklearn", scikit.ScikitNewton, lambda problem: _l2(problem) and problem.loss != "squared", GRADIENTS
    ),
    "glum": Peer("glum", scikit.Glum, lambda problem: problem.loss == "poisson", GRADIENTS),
    "snapml-dual": Peer("snapml", solvers.SnapDual, _l2_logistic, _counts(2)),
    "snapml-primal": Peer("snapml", solvers.SnapPrimal, _l1, _counts(2)),
    "snapml-gpu-dual": Peer("snapml", solvers.SnapGpuDual, _l2_logistic, _counts(2), kind="gpu"),
    "snapml-gpu-primal": Peer("snapml", solvers.SnapGpuPrimal, _l1, _counts(2), kind="gpu"),
}


@contextlib.contextmanager
def arrays(sitting: Sitting, data: Data) -> Iterator[Callable[[], Path]]:
    """Gives a function that returns a folder with the data as arrays, made when it is first wanted."""
    folder = sitting.settings.work / "arrays"
    made: list[Path] = []

    def make() -> Path:
        if not made:
            folder.mkdir(exist_ok=True)
            sitting.run([sitting.helper("to_arrays.c"), sitting.file(data), folder])
            if offsets := sitting.row_files(data).get("--offsets"):
                np.loadtxt(offsets).tofile(folder / "offsets")
            made.append(folder)
        return folder

    try:
        yield make
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def reading(sitting: Sitting, data: Data, limit: float) -> Row:
    """The peers' time to read the text, measured once a sitting. `over` says that it was stopped."""
    if not sitting.find("reading", data.workload):
        with sitting.measure("reading", data.workload) as row:
            file = sitting.file(data)
            reader = Worker()
            try:
                row["reader"] = reader.call(partial(worker.version, "xgboost"), sitting.limit(START_LIMIT))
                row["seconds"] = reader.call(partial(worker.read_text, file), sitting.limit(limit))
            except OverLimitError as stop:
                if "reader" not in row:
                    raise
                row |= {"seconds": stop.seconds, "over": True}
            finally:
                reader.stop()
    return sitting.find("reading", data.workload)


class Contender:
    """One peer on one workload. Its worker keeps the data loaded, until a fit has to be stopped."""

    def __init__(self, gpucd: Gpucd, name: str, folder: Callable[[], Path]) -> None:
        self.gpucd, self.sitting, self.name, self.folder = gpucd, gpucd.sitting, name, folder
        self.peer = PEERS[name]
        if self.peer.on_host and self.sitting.settings.device == "cpu":
            self.peer = replace(self.peer, module=self.peer.on_host[0], solver=self.peer.on_host[1])
        self.process: Worker | None = None
        self.loading: Row = {}

    def stop(self) -> None:
        if self.process:
            self.process.stop()
        self.process = None

    def _ready(self, problem: Problem) -> Worker:
        if self.process:
            return self.process
        folder, peer, limit = self.folder(), self.peer, self.sitting.limit
        self.process = Worker()
        try:
            version = self.process.call(partial(worker.version, peer.module), limit(START_LIMIT))
            warm_up = partial(worker.warm_up, peer.solver, folder, problem, peer.settings[0])
            self.process.call(warm_up, limit(START_LIMIT))
        except Exception as error:
            limit(0)
            raise MeasurementError(f"{WOULD_NOT_START}: {error}") from error
        try:
            seconds = self.process.call(partial(worker.load, peer.solver, folder), limit(CONVERSION_LIMIT))
        except OverLimitError as error:
            raise MeasurementError(f"converting the data took {error}") from error
        self.loading = self.loading or {"version": version, "convert": seconds}
        return self.process

    def _judge(self, process: Worker, problem: Problem) -> float:
        limit = self.sitting.limit(START_LIMIT)
        if problem.loss == "softmax":
            return process.call(partial(worker.judge_classes, problem), limit)
        weights = self.sitting.scratch("weights.tsv")
        process.call(partial(worker.dump, weights), limit)
        return self.sitting.judge(problem, weights)

    def _try(self, problem: Problem, setting: float, limit: float) -> Row:
        """One fit, judged. One that was stopped has no error."""
        process = self._ready(problem)
        best = self.gpucd.best(problem)
        try:
            fit = partial(worker.fit, replace(problem, best=best), setting)
            seconds, trace = process.call(fit, self.sitting.limit(limit))
        except OverLimitError as stop:
            self.stop()
            return {"setting": setting, "seconds": stop.seconds, "error": None}
        return {
            "setting": setting,
            "seconds": seconds,
            "error": self.gpucd.error(problem, self._judge(process, problem)),
            "trace": [(at, self.gpucd.error(problem, objective)) for at, objective in trace],
        }

    def _search(self, problem: Problem, limit: float, tries: list[Row]) -> Row | None:
        """The loosest try that passed, if any did."""
        settings, missed, at, start = self.peer.settings, -1, 0, self.sitting.elapsed()
        while at < len(settings):
            tries.append(last := self._try(problem, settings[at], limit))
            if _passed(last):
                for skipped in settings[missed + 1 : at]:
                    tries.append(self._try(problem, skipped, limit))
                    if _passed(tries[-1]):
                        return tries[-1]
                return last
            hopeless = last["error"] is None or not math.isfinite(last["error"]) or last["seconds"] >= limit
            long = self.sitting.elapsed() - start > SEARCH_LIMITS * limit and last["seconds"] > limit / 2
            if hopeless or long:
                break
            missed, at = at, at + (self.peer.stride if last["error"] > FAR_ERROR else 1)
        return None

    def measure(self, problem: Problem, limit: float, row: Row) -> None:
        self._ready(problem)
        row |= self.loading
        tries: list[Row] = row.setdefault("tries", [])
        found = self._search(problem, limit, tries)
        if found is None:
            errors = [attempt["error"] for attempt in tries if attempt["error"] is not None]
            row["error"] = min(errors, default=None)
            if self.peer.gave_up(tries[-1]):
                row["passed"] = False
            else:
                row |= {"solver": max(attempt["seconds"] for attempt in tries), "solver_over": True}
            return
        runs = [found]
        while len(runs) < self.sitting.settings.repeats and sum(run["seconds"] for run in runs) < limit / 2:
            runs.append(self._try(problem, found["setting"], limit))
        row["solver"] = statistics.median(run["seconds"] for run in runs)
        row["error"] = statistics.median(run["error"] for run in runs if run["error"] is not None)
        row |= {"setting": found["setting"], "runs": len(runs), "repeats": runs}
        row["iterations"] = len(found["trace"]) or None


def _passed(attempt: Row) -> bool:
    return attempt["error"] is not None and attempt["error"] <= TOLERANCE


def _deciding_seconds(gpucd: Gpucd, problem: Problem) -> float:
    """The time after which a peer has lost to gpucd by the margin aimed for, and to its CPU backend."""
    margin = 30 if problem.data.workload == "clicks" else 3
    on_cpu = gpucd.sitting.find("cpu", problem.name).get("seconds", 0)
    wanted = 1.02 * max(margin * gpucd.plain(problem).get("seconds", 0), on_cpu)
    return float(min(wanted, gpucd.sitting.settings.deciding_limit))


def _contest(contender: Contender, problem: Problem, read: Row, row: Row) -> None:
    gpucd, sitting = contender.gpucd, contender.sitting
    for earlier in sitting.rows:
        if earlier.get("peer") == contender.name and earlier.get("failure", "").startswith(WOULD_NOT_START):
            raise MeasurementError(earlier["failure"])
    ours = gpucd.plain(problem)
    if contender.peer.kind == "baseline":
        contender.measure(problem, sitting.settings.fit_limit, row)
        row["within"] = ours.get("within")
        row["times_gpucd"] = ratio(row.get("solver"), row["within"])
        return
    left = _deciding_seconds(gpucd, problem) - read.get("seconds", math.inf)
    contender.measure(problem, max(sitting.settings.fit_limit, left), row)
    if "seconds" in read and "solver" in row:
        row["loading"] = read["seconds"] + row["convert"]
        row["loading_over"] = read.get("over")
        row["seconds"] = row["loading"] + row["solver"]
        row["over"] = row["loading_over"] or row.get("solver_over")
        row["times_gpucd"] = ratio(row["seconds"], ours.get("seconds"))


def compare(gpucd: Gpucd, problems: list[Problem], names: list[str]) -> None:
    """Runs the named peers on problems that share a workload."""
    sitting, data = gpucd.sitting, problems[0].data
    if data.workload == "keys":
        with sitting.measure("peers", problems[0].name):
            raise MeasurementError("no peer reads 64-bit keys")
        return
    deciding = max(_deciding_seconds(gpucd, problem) for problem in problems)
    read: Row = {}
    if any(PEERS[name].kind != "baseline" for name in names):
        read = reading(sitting, data, max(sitting.settings.load_limit, deciding))
    with arrays(sitting, data) as folder:
        for name in names:
            contender = Contender(gpucd, name, folder)
            table = "baseline" if contender.peer.kind == "baseline" else "peers"
            for problem in filter(contender.peer.solves, problems):
                with sitting.measure(table, f"{problem.name} {name}") as row:
                    row |= {"problem": problem.name, "peer": name, "kind": contender.peer.kind}
                    _contest(contender, problem, read, row)
                if "failure" in row:
                    contender.stop()
            contender.stop()
