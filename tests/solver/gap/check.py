"""check.py FIRST END: on the problems of those seeds, no gap that gpucd reports is under the true error."""

import json
import subprocess
import sys

import numpy as np
from problems import PARAMETERS, best_objective, draw
from safetensors.numpy import load_file

STOPS = [
    *(f"--passes {passes}" for passes in (0, 1, 3, 6, 10, 15)),
    *(f"--tol {tolerance}" for tolerance in (0.3, 1e-2, 1e-4, 1e-8)),
    "--max-passes 8",
    "--classic --max-passes 60 --tol 0.1",
]
OTHERS = ["--no-bias", "--no-bias --alpha 0.1", "--lambda 0.1"]
WAYS = ["", "", "--selector shuffle", "--selector thrifty", "--selector greedy", "--selector random"]


def write(p):
    """Returns the arguments that pose the problem."""
    with open("data.svm", "w") as file:
        for y, row in zip(p.y, p.x, strict=True):
            print(y, *(f"{j}:{row[j]:.9g}" for j in row.nonzero()[0]), file=file)
    keys = np.arange(p.x.shape[1])
    np.savetxt("weights", p.weights)
    np.savetxt("offsets", p.offsets)
    np.savetxt("factors", np.c_[keys, p.factors], "%g")
    np.savetxt("bounds", np.c_[keys, p.low, p.high], "%g")
    options = {
        "--weights weights": (p.weights != 1).any(),
        "--offsets offsets": p.offsets.any(),
        "--penalty-factors factors": (p.factors != 1).any(),
        "--bounds bounds": np.isfinite([p.low, p.high]).any(),
        "--no-bias": not p.bias,
        "--standardize": p.standardize,
    }
    given = " ".join(option for option, holds in options.items() if holds)
    if p.loss in PARAMETERS:
        given += f" --{PARAMETERS[p.loss][0]} {p.parameter}"
    return f"data.svm --loss {p.loss} --alpha {p.alpha} --lambda {p.lam} {given}"


def train(p, arguments):
    """The run, what it reports, and the objective of its model."""
    run = subprocess.run(["gpucd", "train", "--json", *arguments.split()], capture_output=True, text=True)
    assert run.returncode in (0, 3), run.stderr
    model, w = load_file("gpucd.model"), np.zeros((p.x.shape[1], p.outputs))
    w[model["keys"].astype(int)] = model["weights"].reshape(-1, p.outputs)
    return run, json.loads(run.stdout), p.objective(w, model["bias"])


def faults_of(seed, most_rows):
    p, r = draw(seed, most_rows), np.random.default_rng(seed)
    posed = write(p)
    stops = r.choice(STOPS[:-1] if p.loss in ("hinge", "quantile") else STOPS, 4, replace=False)
    commands = [posed, *(f"{posed} {stop} {r.choice(WAYS)}" for stop in stops)]
    # From the optimum of another problem, the bias is off too, and no pass has mended it.
    commands.append(f"{posed} --init other.model --passes 0")
    with np.errstate(all="ignore"):
        other = f"gpucd train -m other.model {posed} {r.choice(OTHERS)} --max-passes 50"
        assert subprocess.run(other.split(), capture_output=True).returncode in (0, 3)
        runs = [train(p, command) for command in commands]
    best = np.nanmin([best_objective(p), *(objective for _, _, objective in runs)])
    smallest = 1e-8 * abs(train(p, f"{posed} --passes 0")[2])
    for command, (run, report, objective) in zip(commands, runs, strict=True):
        error, gap = (objective - best) / max(abs(best), smallest), report["gap"]
        if "diverged" in run.stderr:
            continue
        if error > gap * (1 + 1e-6) + 1e-9:
            yield f"{command}: the error is {error:.3g}, but the gap {gap:.3g}"
        tolerance = float(command.split("--tol ")[1].split()[0]) if "--tol" in command else 1e-4
        if report["converged"] and not gap <= tolerance:
            yield f"{command}: converged with a gap of {gap:.3g}"
        if "passes" not in command and run.returncode != 0 and "separable" not in run.stderr:
            yield f"{command}: not proved in {report['passes']} passes; error {error:.3g}, gap {gap:.3g}"


def main(first, end, most_rows=300):
    faults = [f"seed {seed}: {fault}" for seed in range(first, end) for fault in faults_of(seed, most_rows)]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
