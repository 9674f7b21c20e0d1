"""The part that trains on the rows of clicks as a table, beside the same rows as keys."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from .gpucd import Gpucd
from .problems import Data, Problem
from .processes import call_apart
from .sitting import PREPARATION_LIMIT, Row, ratio
from .training import held_out

PARQUET_FILES = 16


def _write_parquet(source: Path, whole: Path, folder: Path) -> None:
    """With pyarrow's defaults: as one file, which appears last, and as several."""
    import pyarrow
    from pyarrow import csv, parquet

    with source.open() as file:
        types = dict.fromkeys(file.readline().strip().split(",")[1:], pyarrow.string())
    table = csv.read_csv(source, convert_options=csv.ConvertOptions(column_types=types))
    step = -(-len(table) // PARQUET_FILES)
    draft = whole.with_suffix(".part")
    parts = {folder / f"{k:02}.parquet": table.slice(k * step, step) for k in range(PARQUET_FILES)}
    files = {draft: table} | parts
    folder.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(parquet.write_table, files.values(), files))
    draft.replace(whole)


def _train(gpucd: Gpucd, problem: Problem, file: Path, *options: str) -> Row:
    runs = [gpucd.train(file, *problem.options, *options) for _ in range(gpucd.sitting.settings.repeats)]
    times = [run.process.seconds for run in runs]
    typical = runs[times.index(statistics.median_low(times))]
    return {
        "seconds": statistics.median(times),
        "times": times,
        "phases": " ".join(f"{phase}:{seconds:.3f}" for phase, seconds in typical.summary["seconds"].items()),
        "host_bytes": typical.process.peak_bytes,
        "run": typical.summary,
    }


def _predict(gpucd: Gpucd, data: Data, model: Path) -> Row:
    sitting = gpucd.sitting
    scores = sitting.scratch("predictions.txt")
    with scores.open("wb") as sink:
        done = sitting.run(gpucd.command("predict", sitting.file(data), "-m", model), sink=sink)
    lines = int(sitting.run(["wc", "-l", scores]).output.split()[0])
    scores.unlink()
    return {"seconds": done.seconds, "host_bytes": done.peak_bytes, "all_rows": lines == data.rows + 1}


def compare(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    data = replace(problem.data, workload="table")
    whole, folder = (sitting.settings.work / f"{data.name}{end}" for end in (".parquet", "-parquet"))
    with sitting.measure("tables", problem.name) as keys:
        keys |= _train(gpucd, problem, sitting.file(problem.data))
    for name, parquet in ("CSV", None), ("Parquet", whole), (f"Parquet, {PARQUET_FILES} files", folder):
        with sitting.measure("tables", name) as row:
            if parquet and not whole.exists():
                write = partial(_write_parquet, sitting.file(data), whole, folder)
                call_apart(write, sitting.limit(PREPARATION_LIMIT))
            row |= _train(gpucd, problem, parquet or sitting.file(data), "--target", "click")
            row["times_keys"] = ratio(row["seconds"], keys.get("seconds"))
            row["above_keys"] = row["run"]["objective"] / keys["run"]["objective"] - 1
    for rows in data, held_out(data):
        with sitting.measure("tables", f"predict, CSV of {rows.rows:,} rows") as row:
            row |= _predict(gpucd, rows, sitting.settings.work / "last.model")
