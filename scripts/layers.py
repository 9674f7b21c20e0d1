#!/usr/bin/env python3
"""Checks the layout of src/: layers.py SOURCE_FOLDER BUILD_FOLDER.

The layers are the folders of src/, in the order in which Makefile.am includes them, and each may use only
those before it. No files may include or call each other in a circle, and no folder may grow too large.
"""

import graphlib
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

MOST_FILES = 25
# The backends compile every stage, so the lists of stages are the only headers that look up the layers.
STAGE_LISTS = ("device/stage_list.h", "device/lane_list.h")

Graph = dict[str, set[str]]


def includes(source: Path) -> Graph:
    return {
        str(path.relative_to(source)): set(re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE))
        for path in source.rglob("*.[ch]")
    }


def calls(objects: Path, files: list[str]) -> Graph:
    """Which files' symbols each file uses. One that this build leaves out has none."""
    built = {str(objects / f"{name[:-2]}.o"): name for name in files if name.endswith(".c")}
    paths = [path for path in built if Path(path).exists()]
    if not paths:
        sys.exit(f"{objects}: nothing has been built")
    listing = subprocess.run(["nm", "-APg", *paths], check=True, capture_output=True, text=True).stdout
    symbols = [(built[path], name, kind) for path, name, kind in re.findall(r"(.+): (\S+) (\S)", listing)]
    home = {name: file for file, name, kind in symbols if kind != "U"}
    graph: Graph = {}
    for file, name, kind in symbols:
        if kind == "U" and name in home:
            graph.setdefault(file, set()).add(home[name])
    return graph


def faults(graph: Graph, verb: str, layers: list[str]) -> Iterator[str]:
    def layer(name: str) -> int:
        return -1 if name == "gpucd.h" else layers.index(name.split("/")[0])

    for file, used in sorted(graph.items()):
        for other in sorted(used):
            if layer(other) > layer(file) and file not in STAGE_LISTS:
                yield f"src/{file} {verb} {other}, which is in a later layer"
            if verb == "includes" and file.startswith("cli/") and -1 < layer(other) < layer(file):
                yield f"src/{file} includes {other}, but the command may use only gpucd.h"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        yield "a circle: " + f" {verb} ".join(reversed(circle.args[1]))


def main(top: Path, build: Path) -> int:
    layers = re.findall(r"^include src/(\w+)/files.am", (top / "Makefile.am").read_text(), re.MULTILINE)
    included = includes(top / "src")
    found = [
        *faults(included, "includes", layers),
        *faults(calls(build / "src", list(included)), "calls", layers),
    ]
    sizes = Counter(str(Path(name).parent) for name in included)
    found += [f"src/{folder} has {size} files" for folder, size in sizes.items() if size > MOST_FILES]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
