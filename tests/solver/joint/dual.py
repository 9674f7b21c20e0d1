"""dual.py NAME: the dual solver against SciPy, and against the single one."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
from check import SINGLY, train
from problems import pose
from scipy import optimize, sparse

LOSSES = "hinge", "squared_hinge"


def text(seed, loss, kind):
    """Rows of length 1, with common and rare words, just large enough for the dual solver."""
    r = np.random.default_rng(seed)
    rows, (columns, outputs) = 300, {"two": (16000, 1), "groups": (240, 70)}.get(kind, (2000, 8))
    kept = r.random((rows, columns)) < 0.09 / (0.1 + np.arange(columns) / columns) + 0.02
    x = kept * r.uniform(-0.3, 1, kept.shape)
    x = sparse.csr_array((x / np.linalg.norm(x, axis=1, keepdims=True)).astype(np.float32).astype(float))
    if kind == "two":
        p = pose(r, x, "poisson", 1)  # for its files
        p.y = np.where(x @ r.normal(size=(columns, 1)) + r.normal(size=(rows, 1)) > 0.5, 1.0, -1)
        np.save("targets.npy", p.y[:, 0])
    else:
        p = pose(r, x, "labels" if kind == "labels" else "logistic", outputs)
    return dataclasses.replace(p, loss=loss, lam=1 / rows / (8 if kind == "two" else 1))


def solve(p):
    """L-BFGS-B. The hinge is smoothed around anchors that move to its slopes, and so to its optimum."""
    shares, offsets = p.shares()[:, None], 0 if p.offsets is None else p.offsets[:, None]
    has_bias, unit, is_hinge = "--no-bias" not in p.flags, p.lam**-0.5, p.loss == "hinge"
    x = np.linalg.cholesky(np.inner(*[p.x.toarray()] * 2))  # The same products of rows, in fewer columns
    anchors, v = np.zeros(p.y.shape), np.zeros((len(x) + 1) * p.outputs)

    def parts(v):
        w, bias = unit * v[: -p.outputs].reshape(-1, p.outputs), has_bias * v[-p.outputs :]
        slack = 1 - p.y * (x @ w + bias + offsets)
        return w, bias, slack, np.clip(anchors + slack / width, 0, 1 if is_hinge else None)

    def value(v):
        w, _, slack, a = parts(v)
        total = (shares * (a * slack - width / 2 * (a - anchors) ** 2)).sum() + p.lam / 2 * (w * w).sum()
        slopes = -shares * a * p.y
        return total, np.r_[unit * (x.T @ slopes + p.lam * w).ravel(), has_bias * slopes.sum(axis=0)]

    for width in (1, 0.3, 0.1, 0.1, 0.1, 0.1) if is_hinge else (0.5,):  # noqa: B007
        options = {"ftol": 1e-12, "gtol": 0, "maxcor": 5}
        v = optimize.minimize(value, v, jac=True, method="L-BFGS-B", options=options).x
        anchors = parts(v)[3]
    w, bias = parts(v)[:2]
    return p.x.T @ np.linalg.solve(x.T, w), bias


def judged(p, best, options, statuses=(0,)):
    report, w, model = train(p, f"{p.command()} --lambda {p.lam} {options}", statuses)
    own, case = p.objective(w, model["bias"]), (p.command(), options, best, report)
    assert abs(report["objective"] - own) <= 1e-9 * own, (own, case)
    assert own - best <= report["gap"] * best, (own, case)
    assert statuses != (0,) or (report["gap"] <= 1e-4 and best - own < 1e-4 * own), (own, case)
    assert report["nonzeros"] == np.count_nonzero(w), case
    return report


def optima(count):
    for seed in range(int(count)):
        p = text(seed, LOSSES[seed % 2], ("classes", "two", "labels")[seed % 3])
        r = np.random.default_rng(seed)
        if seed % 4 in (0, 1):
            p.weights = np.r_[np.ones(8), r.choice([0, 0.5, 3], len(p.y) - 8)]
        if seed in (1, 2):
            p.offsets = r.normal(size=len(p.y)) / 2
        p.flags = ["--no-bias"] * (seed in (3, 4))
        best = p.objective(*solve(p))
        for limit in "--max-passes 1", "--max-seconds 1e-9":
            assert judged(p, best, limit, (3,))["dual_fits"] == 1
        for start in "--init gpucd.model", "", "--init gpucd.model":
            assert judged(p, best, start)["dual_fits"] == 1


def repeats():
    """Threads and checkpoints change no byte, and the rest of the model is the single solver's."""
    p = text(0, "squared_hinge", "groups")
    posed = f"{p.command()} --tol 1e-8"
    report, w, model = train(p, f"{posed} --threads 1")
    first_bytes = Path("gpucd.model").read_bytes()
    train(p, f"{posed} --threads 3 --checkpoint progress")
    assert Path("gpucd.model").read_bytes() == first_bytes
    single, exact, other = train(p, f"{posed} {SINGLY}")
    assert (report["dual_fits"], single["dual_fits"]) == (1, 0)
    np.testing.assert_allclose(w, exact, atol=2e-3)
    assert model.keys() == other.keys()
    for name in model.keys() - {"weights", "bias"}:
        np.testing.assert_allclose(model[name], other[name], rtol=0.1, err_msg=name)


def folds():
    """A path has the single solver's strengths, and the held-out losses of SciPy's optima."""
    for loss, kind in ("hinge", "two"), ("squared_hinge", "classes"):
        p = text(1, loss, kind)
        p.weights = np.random.default_rng(0).choice([0.5, 2], len(p.y))
        fold = np.arange(len(p.y)) % 2
        np.savetxt("folds", fold, "%d")
        report = train(p, f"{p.command()} --folds folds --path 3 --path-min 1e-3 --l1-ratio 0 --tol 1e-6")[0]
        assert report["dual_fits"] >= 3 * 3, report
        last, total = report["path"][-1], 0
        p.lam = last["lambda"]
        assert abs(last["objective"] / p.objective(*solve(p)) - 1) < 1e-4, last
        for held_out in (fold == f for f in range(2)):
            rest = dataclasses.replace(p, weights=p.weights * ~held_out)
            total += (p.shares() * held_out) @ p.row_losses(*solve(rest))[0]
        assert abs(last["valid_loss"] - total) < 1e-3 * total, (last, total)


def hand_over():
    """Other solvers take a tolerance near rounding, a run that resumes under a limit, and unscaled data."""
    p = text(2, "squared_hinge", "two")
    best = p.objective(*solve(p))
    report = judged(p, best, "--tol 1e-13")
    assert report["dual_fits"] == 0 and report["gap"] <= 1e-13, report
    for resumed, dual_fits in ("", 1), ("--max-passes 90", 0):
        judged(p, best, "--checkpoint progress --max-passes 1", (3,))
        assert judged(p, best, f"--checkpoint progress {resumed}")["dual_fits"] == dual_fits
    p.x = sparse.csr_array(p.x.multiply(np.r_[128, np.ones(p.x.shape[1] - 1)]))
    sparse.save_npz("data.npz", sparse.csr_matrix(p.x, dtype=np.float32))
    assert judged(p, p.objective(*solve(p)), "")["dual_fits"] == 0


if __name__ == "__main__":
    {f.__name__: f for f in (optima, repeats, folds, hand_over)}[sys.argv[1]](*sys.argv[2:])
