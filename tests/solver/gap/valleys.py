"""valleys.py MAKE_PY OUT_DIR NAME[:SEED]...: the reference data's hard problems, and more kinds.

Prints MAKE_PY's line for each, and a digest of the problem. Solving takes ten times as long as gpucd does, so
valleys.tsv keeps earlier lines. A problem that has changed by a bit is not among them, and is solved anew.
"""

import contextlib
import hashlib
import io
import runpy
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

make = runpy.run_path(sys.argv.pop(1))
build, hot = make["build"], make["hot"]


def rare(r, n):
    """Two large columns that differ by 2 in one row of a hundred: too little for a Gram matrix to show."""
    x, differs = r.integers(1e6, 1e7, n), r.random(n) < 0.01
    return [x, x + 2 * differs], 10.0 * differs


def small(r, n):
    """A valley in columns that are lighter than all others."""
    x, other = r.normal(size=(2, n))
    return [1e-3 * x, 1e-3 * x + 1e-7 * other], other


def chain(r, n):
    """Each reading is the last one plus a little."""
    steps = r.exponential(1, (12, n))
    return list(r.uniform(0, 1e6, n) + steps.cumsum(0)), r.normal(0, 0.3, 12) @ steps


def sorted_days(r, n):
    """Rows in the order of time, with the day, the week and the time itself."""
    time = np.sort(r.uniform(0, 140, n))
    return [hot(time // 1), hot(time // 7), 1.7e4 + time], np.sin(time / 9) + time % 1


def family(kinds, loss, alpha=0, rows=150_000, levels=100):
    return lambda r: build(r, [kind(r, rows) for kind in kinds], loss, alpha, levels)


FAMILIES = make["FAMILIES"] | {
    "rare": family([rare], "squared", rows=300_000),
    "small": family([small], "squared", 1e-10, levels=20_000),
    "chain": family([chain, make["years"]], "poisson", 1e-6),
    "sorted": family([sorted_days, make["fee"]], "logistic", 1e-6),
    "classes": family([make["times"], make["latitude"]], "softmax", rows=100_000),
    "classes_lasso": family([make["fee"], make["slopes"]], "softmax", 1e-6, rows=100_000),
}


def line_of(out, text):
    name, _, seed = text.partition(":")
    problem, path = (
        FAMILIES[name](np.random.default_rng(int(seed or 0))),
        Path(out, f"{name}-{seed or 0}.csc"),
    )
    make["write"](problem, path)
    tensors = load_file(path)
    posed = f"{path.name} {problem.loss} {problem.alpha} {problem.lam}".encode()
    digest = hashlib.sha256(posed + b"".join(tensors[key].tobytes() for key in sorted(tensors))).hexdigest()
    for line in Path(__file__).with_suffix(".tsv").read_text().splitlines():
        if line.endswith(digest):
            return line
    sys.argv[1:] = [out, text]
    with contextlib.redirect_stdout(io.StringIO()) as solved:
        make["main"](FAMILIES)
    return f"{solved.getvalue().strip()}\t{digest}"


out, *texts = sys.argv[1:]
Path(out).mkdir(parents=True, exist_ok=True)
for text in texts:
    print(line_of(out, text))
