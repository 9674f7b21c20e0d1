"""One sitting: its settings, its files, its clock and its record of results."""

import contextlib
import hashlib
import json
import os
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from . import machine
from .problems import SOURCES, Data, Problem, read_problems
from .processes import Command, Finished, MeasurementError, run

Row = dict[str, Any]
PREPARATION_LIMIT = 300.0
PAUSE = 0.3  # between processes: CUDA starts more slowly while the last context is being torn down


@dataclass(frozen=True)
class Settings:
    """The command line's options; run.py describes them."""

    gpucd: Path
    output: Path
    work: Path
    helpers: Path
    cache: Path | None
    tiny: Path | None
    device: str
    scale: float
    repeats: int
    deadline: float
    run_limit: float
    load_limit: float
    fit_limit: float
    deciding_limit: float
    path_limit: float
    reference_limit: float


class DeadlineError(MeasurementError):
    def __init__(self) -> None:
        super().__init__("the sitting's deadline came first")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return None if numerator is None or not denominator else numerator / denominator


def median(times: list[float | None]) -> float | None:
    known = [seconds for seconds in times if seconds is not None]
    return statistics.median(known) if known else None


class Sitting:
    def __init__(self, settings: Settings) -> None:
        self._start = self._last_exit = time.monotonic()
        self.settings = settings
        self.problems = read_problems(settings.scale)
        self.rows: list[Row] = []
        self._files: dict[Data, Path] = {}
        self._floors: dict[Data, float | None] = {}
        self._judged: dict[tuple[Problem, str], float] = {}
        for folder in settings.work, settings.helpers, settings.output.parent:
            folder.mkdir(parents=True, exist_ok=True)
        self._machine = machine.describe(settings.gpucd, settings.work)
        print("; ".join(self._machine.values()), flush=True)

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def limit(self, seconds: float) -> float:
        """`seconds`, or what is left before the deadline."""
        left = self.settings.deadline - self.elapsed()
        if left <= 0:
            raise DeadlineError
        return min(seconds, left)

    def run(self, command: Command, limit: float | None = None, **options: Any) -> Finished:
        time.sleep(max(0, self._last_exit + PAUSE - time.monotonic()))
        try:
            return run(command, self.limit(limit or self.settings.run_limit), **options)
        finally:
            self._last_exit = time.monotonic()

    @contextlib.contextmanager
    def measure(self, table: str, name: str) -> Iterator[Row]:
        """Records what the block puts in the row. A failure is recorded too, and ends only that block."""
        row: Row = {}
        try:
            yield row
        except Exception as error:
            cause = str(error) if isinstance(error, MeasurementError) else f"{type(error).__name__}: {error}"
            row["failure"] = " ".join(cause.split())[:400]
        if "failure" in row and self.elapsed() >= self.settings.deadline:
            row["failure"] = str(DeadlineError())
        shown = (
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in row.items()
            if not isinstance(value, list | dict | None)
        )
        print(f"[{self.elapsed():3.0f}] {table} {name}:", *shown, flush=True)
        self.rows.append({"table": table, "name": name, "at": self.elapsed(), **row})
        self._save()

    def find(self, table: str, name: str) -> Row:
        """The last such row of this sitting; empty if there is none."""
        return next((row for row in reversed(self.rows) if (row["table"], row["name"]) == (table, name)), {})

    def _save(self) -> None:
        settings = {key: value for key, value in asdict(self.settings).items() if not isinstance(value, Path)}
        draft = self.settings.output.with_suffix(".part")
        draft.write_text(json.dumps({"machine": self._machine, "settings": settings, "rows": self.rows}))
        draft.replace(self.settings.output)

    def helper(self, source: str) -> Path:
        """Builds a helper, unless one was built from the same sources."""
        version = digest(SOURCES / source)[:6] + digest(SOURCES / "clean_text.h")[:6]
        program = self.settings.helpers / f"{Path(source).stem}-{version}"
        if not program.exists():
            if source.endswith(".cu"):
                compiler = [shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", "-Xcompiler"]
            else:
                compiler = [os.environ.get("CC", "cc")]
            self.run(
                [*compiler, "-fopenmp", "-O2", SOURCES / source, "-lm", "-o", program], PREPARATION_LIMIT
            )
        return program

    def scratch(self, name: str) -> Path:
        """A path in the work folder at which there is no file."""
        path = self.settings.work / name
        path.unlink(missing_ok=True)
        return path

    def file(self, data: Data) -> Path:
        """Generates the data, unless the work folder has it."""
        path = self._files.setdefault(data, self.settings.work / (data.name + data.suffix))
        if data.is_probe:
            if not path.with_suffix(".labels").exists():  # which is written last
                shape = str(data.rows), data.workload.removeprefix("probe"), str(data.seed)
                self.run(
                    [sys.executable, SOURCES / "make_probe.py", *shape, path.with_suffix("")],
                    PREPARATION_LIMIT,
                )
        elif not path.exists() and data.is_real:
            cache = self.settings.cache or self.settings.work / "cache"
            script: Command = [sys.executable, SOURCES / "make_real.py", self.settings.work, data.workload]
            self.run([*script, "--cache", cache], PREPARATION_LIMIT)
        elif not path.exists():
            draft = self.scratch("draft.svm")
            try:
                with draft.open("wb") as sink:
                    self.run([self.helper("make_data.c"), *data.arguments], PREPARATION_LIMIT, sink=sink)
                    os.fsync(sink.fileno())  # so that no write-back disturbs a measurement
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
        return path

    def row_files(self, data: Data) -> dict[str, Path]:
        """The files that go with the data, by their options."""
        paths = {f"--{kind}": self.file(data).with_suffix(f".{kind}") for kind in ("labels", "offsets")}
        return {option: path for option, path in paths.items() if path.exists()}

    def discard_variants(self) -> None:
        """Removes the generated files that one part alone needs: the problems' own stay, and smaller ones."""
        usual = {problem.data.workload: problem.data for problem in self.problems.values()}
        for data, path in self._files.items():
            if data != usual.get(data.workload, data) and data.rows >= usual[data.workload].rows:
                path.with_suffix(".labels").unlink(missing_ok=True)
                path.unlink(missing_ok=True)

    def run_floor(self, data: Data) -> float | None:
        """One run's time on this file; None under --device cpu."""
        if self.settings.device == "cpu":
            return None
        return self.run([self.helper("floor.cu"), self.file(data)]).seconds

    def floor(self, data: Data) -> float | None:
        """The floor's median time, for the parts that do not alternate with it."""
        if data not in self._floors:
            self._floors[data] = median([self.run_floor(data) for _ in range(self.settings.repeats)])
        return self._floors[data]

    def judge(self, problem: Problem, weights: Path) -> float:
        """The objective of weights in the format of `gpucd dump`."""
        key = problem, digest(weights)
        if key not in self._judged:
            objective = [problem.loss, repr(problem.alpha), repr(problem.lambda_)]
            objective += [str(offsets)] if (offsets := self.row_files(problem.data).get("--offsets")) else []
            done = self.run([self.helper("objective.c"), self.file(problem.data), weights, *objective])
            self._judged[key] = float(done.output)
        return self._judged[key]
