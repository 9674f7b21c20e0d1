"""The parts that measure predict, update and pull."""

import json
import shutil
import statistics

from . import machine
from .gpucd import Gpucd
from .problems import Data, Problem
from .processes import Finished
from .sitting import Row
from .training import held_out, side_repeats


def _timing(gpucd: Gpucd, data: Data, runs: list[Finished], driver_bytes: int | None) -> Row:
    """The last run was watched for its device memory, so its time does not count."""
    times = [done.seconds for done in runs[:-1]]
    full_size = any(data == problem.data for problem in gpucd.sitting.problems.values())
    return {
        "seconds": statistics.median(times),
        "times": times,
        **(gpucd.beside_floor(data, statistics.median(times)) if full_size else {}),
        "host_bytes": max(done.peak_bytes for done in runs),
        "driver_bytes": driver_bytes,
    }


def _on_device(gpucd: Gpucd) -> list[str]:
    """Keeps `auto` from moving the smaller of two sizes to the CPU."""
    return ["--device", "gpu"] if gpucd.sitting.settings.device == "auto" else []


def predict(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    model = sitting.scratch("predict.model")

    def once(data: Data) -> Finished:
        command = gpucd.command("predict", sitting.file(data), "-m", model, *_on_device(gpucd))
        with sitting.scratch("predictions.txt").open("wb") as sink:
            return sitting.run(command, sink=sink)

    for data, repeats in (problem.data, sitting.settings.repeats), (held_out(problem.data), 1):
        with sitting.measure("predict", f"{data.workload}, {data.rows:,} rows") as row:
            if not model.exists():
                gpucd.solve(problem).model.replace(model)
            runs = [once(data) for _ in range(repeats)]
            with machine.watch_device_memory() as watched:
                runs.append(once(data))
            row |= _timing(gpucd, data, runs, watched.bytes)
            lines = sitting.run(["wc", "-l", sitting.settings.work / "predictions.txt"]).output.split()[0]
            row["all_rows"] = int(lines) == data.rows
    sitting.scratch("predictions.txt")


def update(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    test, fresh = held_out(problem.data), held_out(problem.data, seed=2)
    model = sitting.scratch("update.model")

    def once(data: Data) -> Finished:
        model.unlink(missing_ok=True)
        options = ["--create", "--json", *problem.options, *_on_device(gpucd)]
        return sitting.run(gpucd.command("update", sitting.file(data), "-m", model, *options))

    with sitting.measure(
        "update", f"{problem.name}: train, then update on {fresh.rows:,} fresh rows"
    ) as after:
        shutil.copy(gpucd.solve(problem).model, model)
        after["train_loss"] = gpucd.held_out_loss(model, test)
        after["seconds"] = sitting.run(gpucd.command("update", sitting.file(fresh), "-m", model)).seconds
        after["held_out_loss"] = gpucd.held_out_loss(model, test)
        after["above_train"] = after["held_out_loss"] / after["train_loss"] - 1

    for data, repeats in (problem.data, side_repeats(gpucd)), (fresh, 1):
        with sitting.measure("update", f"{problem.name}: from nothing, {data.rows:,} rows") as row:
            runs = [once(data) for _ in range(repeats)]
            with machine.watch_device_memory() as watched:
                runs.append(once(data))
            row |= _timing(gpucd, data, runs, watched.bytes)
            row["run"] = json.loads(runs[0].output)
            row["held_out_loss"] = gpucd.held_out_loss(model, test)
            if data == problem.data and "train_loss" in after:
                row["train_loss"] = after["train_loss"]
                row["above_train"] = row["held_out_loss"] / row["train_loss"] - 1


def pull(gpucd: Gpucd, _: Problem) -> None:
    settings = gpucd.sitting.settings
    with gpucd.sitting.measure("pull", "pull_speed") as row:
        device = ["--device", "cpu"] if settings.device == "cpu" else []
        done = gpucd.sitting.run([settings.gpucd.parent / "bench" / "pull_speed", *device])
        row["output"] = done.output.splitlines()
        row |= json.loads(done.output)
