"""The parts that measure training: its speed, its robustness and its growth."""

import fcntl
import os
import statistics
import struct
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import machine
from .gpucd import Gpucd
from .problems import Data, Problem
from .processes import Command, call_apart
from .sitting import PREPARATION_LIMIT, Row, ratio

OTHER_SEED = 7
SIDE_REPEATS = 3


def side_repeats(gpucd: Gpucd) -> int:
    """Fewer repeats, for figures outside the headline table."""
    return min(SIDE_REPEATS, gpucd.sitting.settings.repeats)


def held_out(data: Data, seed: int = 1) -> Data:
    """A tenth as many other rows from the same true model."""
    return replace(data, rows=data.rows // 10, seed=seed)


def plain(gpucd: Gpucd, problem: Problem) -> None:
    gpucd.plain(problem)


def selectors(gpucd: Gpucd, problem: Problem) -> None:
    default = gpucd.plain(problem)
    for selector in "shuffle", "thrifty", "greedy", "random":
        with gpucd.sitting.measure("selectors", f"{problem.name} {selector}") as row:
            row |= gpucd.timed(problem, "--selector", selector, repeats=side_repeats(gpucd))
            row["times_default"] = ratio(row["seconds"], default.get("seconds"))


def cpu(gpucd: Gpucd, problem: Problem) -> None:
    with gpucd.sitting.measure("cpu", problem.name) as row:
        repeats = 1 if problem.data.workload in ("clicks", "keys", "dense") else side_repeats(gpucd)
        limit = max(gpucd.sitting.settings.run_limit, gpucd.sitting.settings.deciding_limit)
        row |= gpucd.timed(problem, "--device", "cpu", repeats=repeats, limit=limit)


def seed(gpucd: Gpucd, problem: Problem) -> None:
    other = replace(problem, data=replace(problem.data, seed=OTHER_SEED), best=None)
    with gpucd.sitting.measure("seed", problem.name) as row:
        row |= gpucd.timed(other, repeats=side_repeats(gpucd), with_floor=True)


def penalties(gpucd: Gpucd, problem: Problem) -> None:
    for label, factor in ("x 10", 10), ("/ 10", 0.1):
        other = replace(problem, alpha=problem.alpha * factor, lambda_=problem.lambda_ * factor, best=None)
        with gpucd.sitting.measure("robustness", f"{problem.name}, penalty {label}") as row:
            row |= gpucd.timed(other, repeats=1)


def rescaled(gpucd: Gpucd, problem: Problem) -> None:
    with gpucd.sitting.measure("robustness", f"{problem.name}, columns rescaled") as row:
        row |= gpucd.timed(replace(problem, data=replace(problem.data, decades=5), best=None), repeats=1)


def tiny(gpucd: Gpucd, problem: Problem) -> None:
    with gpucd.sitting.measure("tiny", "--device auto") as row:
        file = gpucd.sitting.settings.tiny or gpucd.sitting.file(replace(problem.data, rows=100))
        runs = [gpucd.train(file, "--device", "auto") for _ in range(gpucd.sitting.settings.repeats)]
        row["file"] = file.name
        row["seconds"] = statistics.median(run.process.seconds for run in runs)
        row["same_bytes"] = len({run.digest for run in runs}) == 1
        row["device"] = runs[0].summary["device"]
        row["converged"] = runs[0].summary["converged"]


def _memory(gpucd: Gpucd, problem: Problem) -> Row:
    size = gpucd.sitting.file(problem.data).stat().st_size
    with machine.watch_device_memory() as watched:
        trained = gpucd.solve(problem, "-v")
    entries = trained.summary["entries"]
    return {
        "entries": entries,
        "pass_seconds": trained.pass_seconds(),
        "device_per_entry": trained.summary["peak_device_bytes"] / entries,
        "driver_per_entry": ratio(watched.bytes, entries),
        "device_per_file_byte": trained.summary["peak_device_bytes"] / size,
        "host_per_entry": trained.process.peak_bytes / entries,
        "device_bytes": trained.summary["peak_device_bytes"],
        "host_bytes": trained.process.peak_bytes,
        "converged": trained.summary["converged"],
    }


def memory(gpucd: Gpucd, problem: Problem) -> None:
    with gpucd.sitting.measure("memory", problem.name) as row:
        row |= _memory(gpucd, problem)


def growth(gpucd: Gpucd, problem: Problem) -> None:
    larger = replace(problem, data=replace(problem.data, rows=10 * problem.data.rows), best=None)
    with gpucd.sitting.measure("growth", problem.name) as row:
        row["small"] = _memory(gpucd, problem)
        row["large"] = _memory(gpucd, larger)
        for figure in "pass_seconds", "device_bytes", "host_bytes":
            row[f"{figure}_growth"] = ratio(row["large"][figure], row["small"][figure])


def shards(gpucd: Gpucd, problem: Problem) -> None:
    for count, split in (1, "columns"), (2, "columns"), (8, "columns"), (2, "rows"), (8, "rows"):
        name = f"{problem.name} on {count}" + (f", by {split}" if count > 1 else "")
        with gpucd.sitting.measure("shards", name) as row:
            trained = gpucd.solve(problem, "--gpus", ",".join("0" * count), "--split", split, "-v")
            row |= gpucd.verdict(problem, [trained])
            one = gpucd.sitting.find("shards", f"{problem.name} on 1") if count > 1 else row
            row["times_passes"] = ratio(row["passes"], one.get("passes"))
            row["balance"] = row["run"]["fullest_shard_entries"] * count / row["run"]["entries"]
            row["exchanged_per_pass"] = row["run"]["exchanged_bytes"] / row["passes"]
            row["pass_seconds"] = trained.pass_seconds()
            row["as_one_shard"] = trained.digest == one.get("run", {}).get("digest")


def streaming(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    cap = f"{max(1, round(1024 * sitting.settings.scale))}M"
    with sitting.measure("streaming", f"{problem.name}, --gpu-memory {cap}") as row:
        sitting.file(problem.data)
        with machine.watch_device_memory() as watched:
            trained = gpucd.solve(problem, "--gpu-memory", cap, "-v")
        row |= gpucd.verdict(problem, [trained])
        row["device_bytes"] = trained.summary["peak_device_bytes"]
        row["driver_bytes"] = watched.bytes
        row["pass_seconds"] = trained.pass_seconds()
        row["copy_speed"] = call_apart(machine.pinned_copy_speed, sitting.limit(sitting.settings.run_limit))
        # The least that could be copied: a row number an entry, and a value unless all are 1.
        entry_bytes = 4 if problem.data.workload in ("clicks", "keys") else 8
        row["copy_seconds"] = trained.summary["entries"] * entry_bytes / row["copy_speed"]
        row["times_copy"] = ratio(row["pass_seconds"], row["copy_seconds"])


def pipe(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    data = replace(problem.data, rows=6 * problem.data.rows)
    with sitting.measure("pipe", f"{problem.name}, {data.rows:,} rows") as row:
        row["usual_loss"] = gpucd.held_out_loss(gpucd.solve(problem).model, held_out(problem.data))
        with subprocess.Popen(
            [sitting.helper("make_data.c"), *data.arguments],
            stdout=subprocess.PIPE,
            env={**os.environ, "OMP_WAIT_POLICY": "passive"},  # it shares the cores with the reader
        ) as generator:
            assert generator.stdout is not None
            fcntl.fcntl(generator.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
            limit = 3 * sitting.settings.run_limit
            trained = gpucd.train("-", *problem.options, limit=limit, source=generator.stdout)
        row["run"] = trained.summary
        row["seconds"] = trained.process.seconds
        row["host_bytes"] = trained.process.peak_bytes
        row |= {key: trained.summary[key] for key in ("entries", "passes", "converged")}
        row["held_out_loss"] = gpucd.held_out_loss(trained.model, held_out(problem.data))


def columns(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    text = gpucd.plain(problem)
    file = sitting.scratch("columns.csc")
    with sitting.measure("columns", problem.name) as row:
        convert: Command = [sitting.settings.gpucd, "convert", sitting.file(problem.data), "-o", file]
        row["convert_seconds"] = sitting.run(convert).seconds
        row |= gpucd.timed(problem, file=file)
        row["text_seconds"] = text.get("seconds")
    file.unlink(missing_ok=True)


def _gzip(source: Path, target: Path) -> None:
    """One member at gzip's default level. As in pigz, its parts are compressed on all cores."""
    text, step = memoryview(source.read_bytes()), 8 << 20

    def deflate(first: int) -> bytes:
        packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        ending = zlib.Z_FINISH if first + step >= len(text) else zlib.Z_SYNC_FLUSH
        return packer.compress(text[first : first + step]) + packer.flush(ending)

    with target.open("wb") as file, ThreadPoolExecutor(machine.cores()) as pool:
        file.write(b"\x1f\x8b\x08" + bytes(7))
        file.writelines(pool.map(deflate, range(0, len(text), step)))
        file.write(struct.pack("<II", zlib.crc32(text), len(text) % 2**32))


def gzipped(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    file = sitting.scratch("rows.svm.gz")
    with sitting.measure("gzip", problem.name) as row:
        call_apart(partial(_gzip, sitting.file(problem.data), file), sitting.limit(PREPARATION_LIMIT))
        row |= gpucd.timed(problem, file=file, repeats=side_repeats(gpucd))
        row["text_speed"] = sitting.file(problem.data).stat().st_size / row["run"]["seconds"]["load"]
    file.unlink(missing_ok=True)
