"""check.py optima FIRST END, or check.py NAME: the joint solver against SciPy, and against the single one."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from problems import draw, draw_matrix, pose
from safetensors.numpy import load_file

# On one shard this changes nothing but the solver.
SINGLY = "--split columns"
ON_SHARDS = "--gpus 0,0,0", "--gpus 0,0 --selector greedy"


def train(p, arguments, statuses=(0,), launcher=()):
    """The report, and the model's weights, bias and other tensors."""
    command = [*launcher, "gpucd", "train", "--json", *arguments.split()]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode in statuses, (arguments, run.stderr)
    model, w = load_file("gpucd.model"), np.zeros((p.x.shape[1], p.outputs))
    w[model["keys"].astype(int)] = model["weights"].reshape(-1, p.outputs)
    return json.loads(run.stdout), w, model


def optima(first, end):
    for seed in range(int(first), int(end)):
        p = draw(seed)
        posed, best = f"{p.command()} --alpha {p.alpha} --lambda {p.lam}", p.objective(*p.solve())
        for stop in "", ["--passes 0", "--passes 4", "--max-passes 9", "--tol 0.03"][seed % 4]:
            report, w, model = train(p, f"{posed} {stop}", (0, 3) if "max" in stop else (0,))
            own, case = p.objective(w, model["bias"]), (seed, posed, stop, report)
            assert report["joint_fits"] == 1, case
            assert abs(report["objective"] - own) <= 1e-9 * abs(own), (own, case)
            assert own - best <= report["gap"] * max(abs(own), abs(best)), (own, best, case)
            assert stop or (report["gap"] <= 1e-4 and best - own < 1e-5 * abs(own)), (own, best, case)
            assert report["nonzeros"] == np.count_nonzero(w), case
            assert "--positive" not in p.flags or w.min() >= 0, case


def simple(kind, is_dense, outputs, seed=1):
    r = np.random.default_rng(seed)
    return pose(r, draw_matrix(r, is_dense, outputs), kind, outputs)


def alone():
    """Each output is as good as when it is fitted alone, and the same weights are 0."""
    for kind, is_dense, penalty in ("logistic", False, "--alpha 1e-3"), ("softmax", True, "--lambda 1e-3"):
        p = simple(kind, is_dense, 12)
        posed = f"{p.command()} {penalty} --standardize --tol 1e-5"
        joint, w, model = train(p, posed)
        first_bytes = Path("gpucd.model").read_bytes()
        train(p, f"{posed} --threads 3")
        assert Path("gpucd.model").read_bytes() == first_bytes
        single, exact, other = train(p, f"{posed} {SINGLY} --gap 1e-9")
        assert (joint["joint_fits"], single["joint_fits"]) == (1, 0)
        np.testing.assert_allclose(w, exact, atol=0.01)
        assert ((w == 0) != (exact == 0)).mean() < 0.01
        assert model.keys() == other.keys()
        for name in model.keys() - {"weights", "bias"}:
            np.testing.assert_allclose(model[name], other[name], rtol=0.02, err_msg=name)


def folds():
    """Folds in one sweep give the curve that SciPy does, and the path that they give one at a time."""
    for kind, is_dense, outputs, more in ("softmax", True, 20, "--l1-ratio 0"), ("labels", False, 20, ""):
        p = simple(kind, is_dense, outputs)
        p.weights = np.random.default_rng(0).choice([0.5, 2], len(p.y))
        fold = np.arange(len(p.y)) % 3
        np.savetxt("folds", fold, "%d")
        posed = f"{p.command()} --folds folds --path 4 --path-min 1e-3 {more}"
        joint, single = train(p, posed)[0], train(p, f"{posed} {SINGLY}")[0]
        assert (joint["joint_fits"], single["joint_fits"]) == (4 * 4 + 1, 0), joint
        assert joint["chosen"] == single["chosen"]
        for ours, theirs in zip(joint["path"], single["path"], strict=True):
            for name, share in (
                ("alpha", 1e-5),
                ("objective", 2e-3),
                ("valid_loss", 2e-3),
                ("valid_error", 0.02),
            ):
                assert abs(ours[name] - theirs[name]) <= share * abs(theirs[name]), (name, ours, theirs)
        last, total = joint["path"][-1], 0
        for held_out in (fold == f for f in range(3)):
            rest = dataclasses.replace(
                p, alpha=last["alpha"], lam=last["lambda"], weights=p.weights * ~held_out
            )
            total += (p.shares() * held_out) @ p.row_losses(*rest.solve())[0]
        assert abs(last["valid_loss"] - total) < 1e-3 * total, (last, total)


def hand_over():
    """What floats cannot prove, the single solver finishes; so does a weight with no penalty."""
    p = simple("softmax", True, 12)
    p.lam = 1e-3
    best = p.objective(*p.solve())
    report, w, model = train(p, f"{p.command()} --lambda 1e-3 --tol 1e-13")
    assert report["joint_fits"] == 0 and report["gap"] <= 1e-13, report
    assert p.objective(w, model["bias"]) <= best * (1 + 1e-12)
    p.factors = np.r_[0, np.ones(p.x.shape[1] - 1)]
    report, w, model = train(p, f"{p.command()} --lambda 1e-3")
    assert report["joint_fits"] == 0
    assert p.objective(w, model["bias"]) <= p.objective(*p.solve()) * (1 + 1e-4)

    p = simple("squared", True, 12)
    p.y += 1e12  # A float of that has no digit left for the columns.
    np.save("targets.npy", p.y)
    p.lam = 1e-3
    report, w, model = train(p, f"{p.command()} --lambda 1e-3")
    own = p.objective(w, model["bias"])
    p.y -= 1e12
    assert own <= p.objective(*p.solve()) * (1 + 1e-4)


def arrays():
    """A large .npy goes to the device as it is, and gives what its rows do, with either solver."""
    r = np.random.default_rng(2)
    x = r.normal(size=(9001, 131)).astype(np.float32) * (r.random((9001, 131)) < 0.8)
    x[:, 7] = 0
    p = pose(r, x.astype(float), "softmax", 3)
    p.weights = 1.0 * (np.arange(len(x)) < 8500)
    p.lam = 1e-3
    best = p.objective(*p.solve())
    for name, rows in ("train", slice(8500)), ("valid", slice(8500, None)):
        np.save(f"{name}.npy", np.asfortranarray(x[rows]) if name == "valid" else x[rows])
        np.savetxt(f"{name}.labels", p.y[rows], "%d")
    posed = "train.npy --labels train.labels --loss softmax --lambda 1e-3"
    for more in "", "--selector greedy", "--checkpoint state", "--init gpucd.model", *ON_SHARDS:
        report, w, model = train(p, f"{posed} {more} --valid valid.npy --valid-labels valid.labels")
        assert report["joint_fits"] == ("selector" not in more)
        assert report["entries"] == np.count_nonzero(x[:8500])
        assert p.objective(w, model["bias"]) <= best * (1 + 1e-4)
        held_out = p.row_losses(w, model["bias"])[0][8500:].mean()
        assert abs(report["path"][0]["valid_loss"] - held_out) < 1e-6 * held_out, (report, held_out)
    x[[8000, 4000], 5] = np.nan
    np.save("train.npy", x[:8500])
    run = subprocess.run(["gpucd", "train", *posed.split()], capture_output=True, text=True)
    assert run.returncode == 1 and "train.npy: row 4001: the value in column 5 is NaN" in run.stderr, run


if __name__ == "__main__":
    {f.__name__: f for f in (optima, alone, folds, hand_over, arrays)}[sys.argv[1]](*sys.argv[2:])
