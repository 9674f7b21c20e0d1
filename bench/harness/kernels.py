"""The main kernels' share of the device's memory bandwidth, by Nsight Compute."""

import csv
import re
import shutil
from collections import defaultdict

from .gpucd import Gpucd
from .problems import Problem
from .processes import MeasurementError
from .sitting import Row

LAUNCHES = 48
DURATION = "gpu__time_duration.sum"
SHARES = {
    "memory_share": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "cache_share": "lts__throughput.avg.pct_of_peak_sustained_elapsed",
    "cache_hits": "lts__t_sector_hit_rate.pct",
}
KERNEL = r"\w*(gather|scatter)\w*"


def summarise(log: list[str]) -> dict[str, Row]:
    """Each kernel's figures in ncu's CSV, with launches weighted by their time."""
    launches: defaultdict[str, defaultdict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for line in csv.DictReader(line for line in log if line.startswith('"')):
        name = re.search(KERNEL, line["Kernel Name"])
        if name and line["Metric Value"] != "n/a":
            launches[name[0]][line["ID"]][line["Metric Name"]] = float(line["Metric Value"].replace(",", ""))
    kernels = {}
    for kernel, by_id in launches.items():
        nanoseconds = sum(launch[DURATION] for launch in by_id.values())
        kernels[kernel] = {"launches": len(by_id), "launch_seconds": nanoseconds / len(by_id) / 1e9} | {
            share: sum(launch[metric] * launch[DURATION] for launch in by_id.values()) / nanoseconds / 100
            for share, metric in SHARES.items()
            if all(metric in launch for launch in by_id.values())
        }
    return kernels


def bandwidth(gpucd: Gpucd, problem: Problem) -> None:
    sitting = gpucd.sitting
    log = sitting.scratch("ncu.csv")
    kernels: dict[str, Row] = {}
    with sitting.measure("ncu", problem.name) as row:
        profiler = [
            shutil.which("ncu") or "/usr/local/cuda/bin/ncu",
            *("--clock-control", "none", "--cache-control", "none"),
            *("--kernel-name", "regex:gather|scatter"),
            *("--launch-count", str(LAUNCHES), "--metrics", ",".join([DURATION, *SHARES.values()])),
            *("--csv", "--print-units", "base", "--log-file", str(log)),
        ]
        options = [
            *problem.options,
            "--passes",
            "2",
            "--device",
            "gpu",
            "-m",
            str(sitting.scratch("last.model")),
        ]
        try:
            sitting.run([*profiler, *gpucd.command("train", sitting.file(problem.data), *options)])
        finally:
            row["log"] = log.read_text().splitlines() if log.exists() else []
        kernels = summarise(row["log"])
        if not kernels:
            raise MeasurementError("ncu measured no kernel: " + " ".join(row["log"][-3:]))
    for kernel, figures in kernels.items():
        with sitting.measure("kernels", f"{problem.name} {kernel}") as row:
            row |= figures
