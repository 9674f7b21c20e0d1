"""Runs gpucd, and has its models judged."""

import itertools
import json
import math
import re
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from . import class_judge
from .problems import TOLERANCE, Data, Problem
from .processes import Command, Finished, call_apart
from .sitting import PREPARATION_LIMIT, Row, Sitting, digest, median, ratio

NOT_CONVERGED = 3
LONGER_PASSES = 200
SLOW_SECONDS = 20  # a run that takes longer is not repeated
PASS_LINE = re.compile(r"pass (\d+) objective (\S+) seconds (\S+)")


@dataclass(frozen=True)
class Trained:
    process: Finished
    summary: Row  # what --json printed
    model: Path
    digest: str

    def passes(self) -> list[tuple[float, float]]:
        """The seconds and the objective after each pass, from the lines of -v."""
        return [(float(line[3]), float(line[2])) for line in PASS_LINE.finditer(self.process.messages)]

    def pass_seconds(self) -> float | None:
        """The time of a pass: the median, which leaves out those that also form the head."""
        steps = [after[0] - before[0] for before, after in itertools.pairwise(self.passes())]
        return statistics.median(steps) if steps else None


class Gpucd:
    def __init__(self, sitting: Sitting) -> None:
        self.sitting = sitting
        self._objectives: dict[tuple[Problem, str], float] = {}
        self._references: dict[Problem, tuple[float, int]] = {}

    def command(self, name: str, *arguments: str | Path) -> Command:
        """A command line for the sitting's device, unless the arguments name one."""
        settings = self.sitting.settings
        device = [] if settings.device == "auto" or "--device" in arguments else ["--device", settings.device]
        return [settings.gpucd, name, *device, *arguments]

    def train(
        self, *arguments: str | Path, limit: float | None = None, source: IO[bytes] | None = None
    ) -> Trained:
        """One run. Its model lasts until the next."""
        model = self.sitting.scratch("last.model")
        command = self.command("train", *arguments, "-m", model, "--json")
        done = self.sitting.run(command, limit, source=source, statuses=(0, NOT_CONVERGED))
        return Trained(done, json.loads(done.output), model, digest(model))

    def row_options(self, data: Data) -> tuple[str, ...]:
        return tuple(f"{option}={path}" for option, path in self.sitting.row_files(data).items())

    def solve(
        self, problem: Problem, *options: str, file: Path | None = None, limit: float | None = None
    ) -> Trained:
        """`file` holds the problem's data in another format."""
        options += self.row_options(problem.data)
        return self.train(file or self.sitting.file(problem.data), *problem.options, *options, limit=limit)

    def objective(self, problem: Problem, trained: Trained) -> float:
        """The judge's word on the last run's model, or on any that it has seen."""
        key = problem, trained.digest
        if key not in self._objectives and (problem.data.is_probe or problem.one_vs_rest):
            judge = partial(class_judge.judge_file, problem, self.sitting.file(problem.data), trained.model)
            self._objectives[key] = call_apart(judge, self.sitting.limit(PREPARATION_LIMIT))
        elif key not in self._objectives:
            weights = self.sitting.scratch("weights.tsv")
            with weights.open("wb") as sink:
                self.sitting.run([self.sitting.settings.gpucd, "dump", "-m", trained.model], sink=sink)
            self._objectives[key] = self.sitting.judge(problem, weights)
        return self._objectives[key]

    def best(self, problem: Problem) -> float:
        """The best objective known. Finding it may replace the last model."""
        return problem.best or self._reference(problem)[0]

    def error(self, problem: Problem, objective: float) -> float:
        return objective / self.best(problem) - 1

    def _reference(self, problem: Problem, start: Trained | None = None) -> tuple[float, int]:
        """The objective and passes of a much longer run, which owes nothing to the stopping rule.

        It goes on from the last run's model, if given, so that it cannot flatter it by ending higher."""
        if problem not in self._references:
            passes = max(LONGER_PASSES, 8 * start.summary["passes"] if start else 0)
            options = ["--passes", str(passes), "--max-seconds", f"{self.sitting.settings.reference_limit:g}"]
            if start:
                options += ["--init", str(start.model.replace(self.sitting.scratch("start.model")))]
            longer = self.solve(problem, *options)
            self._references[problem] = self.objective(problem, longer), longer.summary["passes"]
        return self._references[problem]

    def verdict(self, problem: Problem, runs: list[Trained]) -> Row:
        """Sums up runs whose models, but for the last, have been judged: median time, worst error."""
        typical = sorted(runs, key=lambda run: run.process.seconds)[(len(runs) - 1) // 2]
        objective = max((self.objective(problem, run) for run in runs), key=lambda x: (math.isnan(x), x))
        passes = typical.summary["passes"]
        longer_passes = None if problem.best else self._reference(problem, runs[-1])[1]
        error = self.error(problem, objective)
        return {
            "seconds": statistics.median(run.process.seconds for run in runs),
            "error": error,
            "passed": error <= TOLERANCE and all(run.process.status == 0 for run in runs),
            "gap": max(run.summary["gap"] for run in runs),
            "passes": passes,
            "longer_passes": longer_passes,
            "unsure": True if longer_passes is not None and longer_passes < passes else None,
            "same_bytes": len({run.digest for run in runs}) == 1 if len(runs) > 1 else None,
            "times": [run.process.seconds for run in runs],
            "run": {
                **typical.summary,
                "status": typical.process.status,
                "peak_host_bytes": typical.process.peak_bytes,
                "digest": typical.digest,
            },
        }

    def timed(
        self,
        problem: Problem,
        *options: str,
        repeats: int = 0,
        file: Path | None = None,
        limit: float | None = None,
        with_floor: bool = False,
    ) -> Row:
        """The verdict on repeated runs, which may alternate with the floor's."""
        runs, floors = [], []
        for _ in range(repeats or self.sitting.settings.repeats):
            floors.append(self.sitting.run_floor(problem.data) if with_floor else None)
            runs.append(self.solve(problem, *options, file=file, limit=limit))
            self.objective(problem, runs[-1])
            if runs[-1].process.seconds > SLOW_SECONDS:
                break
        row = self.verdict(problem, runs)
        if floor := median(floors):
            row |= {
                "floor": floor,
                "over_floor": row["seconds"] - floor,
                "target": problem.most_seconds_over_floor,
            }
        return row

    def beside_floor(self, data: Data, seconds: float) -> Row:
        floor = self.sitting.floor(data)
        return {"floor": floor, "times_floor": ratio(seconds, floor)}

    def plain(self, problem: Problem) -> Row:
        """The problem's row at the default options, measured once a sitting. It may hold a failure."""
        if not self.sitting.find("problems", problem.name):
            with self.sitting.measure("problems", problem.name) as row:
                row |= self.timed(problem, with_floor=True)
                row["phases"] = " ".join(f"{k}:{v:.3f}" for k, v in row["run"]["seconds"].items())
                traced = self.solve(problem, "-v")
                row["trace"] = [(seconds, self.error(problem, value)) for seconds, value in traced.passes()]
                row["within"] = next((seconds for seconds, error in row["trace"] if error <= TOLERANCE), None)
                row["pass_seconds"] = traced.pass_seconds()
                row["log"] = traced.process.messages.splitlines()[-200:]
        return self.sitting.find("problems", problem.name)

    def held_out_loss(self, model: Path, data: Data) -> float:
        done = self.sitting.run(self.command("eval", self.sitting.file(data), "-m", model, "--json"))
        return float(json.loads(done.output)["mean_loss"])
