#!/usr/bin/env python3
"""Measures gpucd beside the floor and its peers, and writes the tables and the plot. See README.md."""

import argparse
import json
import math
import os
import shutil
import sys
import tempfile
from dataclasses import fields
from pathlib import Path

from harness import parts, plot, tables
from harness.gpucd import Gpucd
from harness.sitting import Settings, Sitting

FULL_SCALE_BYTES = 40e9
LIMITS = {
    "deadline": (math.inf, "for the whole sitting"),
    "run-limit": (30, "for one run of gpucd or a helper; three times that through the pipe"),
    "load-limit": (120, "for the peers' reading of a file"),
    "fit-limit": (60, "for one fit by a peer"),
    "deciding-limit": (120, "up to which those three are raised, to decide a comparison with the peers"),
    "path-limit": (60, "for adelie's path; 0 leaves it out"),
    "reference-limit": (20, "for the solver in the longer run that finds an unknown optimum"),
}


def absolute(text: str) -> Path:
    return Path(text).absolute()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    measuring = commands.add_parser("measure", help="one sitting, into one result file")
    add = measuring.add_argument
    add("parts", nargs="*", metavar="PART[:PROBLEM|PEER,...]", help=f"default: {' '.join(parts.PARTS)}")
    add("-o", "--output", type=absolute, default="results.json", help="the result file (results.json)")
    add("--gpucd", type=absolute, default="build/gpucd", help="the program (build/gpucd)")
    add("--device", choices=["auto", "cpu", "gpu"], default="auto", help="gpucd's device (auto)")
    add("--scale", type=float, default=1.0, help="multiplies the synthetic workloads' rows (1)")
    add("--cores", type=int, metavar="N", help="keeps gpucd and the peers to N cores (all)")
    add("--repeats", type=int, default=5, help="runs of which the median is reported (5)")
    add("--work", type=absolute, help="keeps the generated data for later sittings (a temporary folder)")
    add("--helpers", type=absolute, help="keeps the compiled helpers (a temporary folder)")
    add("--cache", type=absolute, help="the real sets' compact copies (downloaded to the work folder)")
    add("--tiny", type=absolute, help="the file of the part 'tiny' (100 rows of text)")
    for name, (default, purpose) in LIMITS.items():
        add(f"--{name}", type=float, default=default, metavar="S", help=f"seconds {purpose} ({default})")
    reporting = commands.add_parser("report", help="tables and the plot, from one or more result files")
    reporting.add_argument("results", nargs="+", type=Path)
    for command in measuring, reporting:
        command.add_argument("--tables", type=Path, metavar="FILE.md", help="where to write the tables")
        command.add_argument("--plot", type=Path, metavar="FILE.svg", help="where to write the plot")
    return parser


def measure(options: argparse.Namespace, chosen: list[parts.Part]) -> bool:
    """True if every measurement could be made."""
    memory = Path("/dev/shm")
    roomy = memory.is_dir() and shutil.disk_usage(memory).free > FULL_SCALE_BYTES * options.scale
    with (
        tempfile.TemporaryDirectory(dir=memory if roomy else None) as work,
        tempfile.TemporaryDirectory() as helpers,
    ):
        options.work = options.work or Path(work)
        options.helpers = options.helpers or Path(helpers)
        sitting = Sitting(
            Settings(**{field.name: getattr(options, field.name) for field in fields(Settings)})
        )
        gpucd = Gpucd(sitting)
        for part in chosen:
            if sitting.elapsed() >= options.deadline:
                print("The deadline has come; the remaining parts were not run.")
                return False
            parts.measure(gpucd, part)
    return not any("failure" in row for row in sitting.rows)


def report(files: list[Path], options: argparse.Namespace) -> None:
    results = [json.loads(file.read_text()) for file in files]
    if options.tables:
        options.tables.write_text(tables.write(results))
    elif options.command == "report":
        print(tables.write(results), end="")
    if options.plot and not plot.write(results, options.plot):
        print("There is nothing to plot without the part 'problems'.", file=sys.stderr)


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if options.command == "report":
        report(options.results, options)
        return 0
    try:
        chosen = [parts.choose(text) for text in options.parts or parts.PARTS]
    except ValueError as error:
        parser.error(str(error))
    if not shutil.which(options.gpucd):
        parser.error(f"{options.gpucd} is not a program; build gpucd, or name it with --gpucd")
    if options.repeats < 1 or options.scale <= 0 or (options.cores is not None and options.cores < 1):
        parser.error("--repeats, --scale and --cores must be positive")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    complete = measure(options, chosen)
    report([options.output], options)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
