"""edges.py NAME: the joint solver at the edges of floats, and at the limits of a run."""

import collections
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from check import SINGLY, simple, train
from problems import write_rows
from scipy import sparse


def as_good_as_singly(p, options):
    posed = f"{p.command()} {options}"
    (report, _, model), (single, _, expected) = train(p, posed), train(p, f"{posed} {SINGLY}")
    assert abs(report["objective"] - single["objective"]) <= 1e-4 * abs(single["objective"]), (report, single)
    np.testing.assert_allclose(model["update_n"], expected["update_n"], rtol=0.1)
    return report, single


def extremes():
    p = simple("softmax", True, 12)
    p.weights = np.r_[np.ones(len(p.y) - 1), 0]
    p.x[-1] = 3e38
    write_rows(p.x, p.y)
    as_good_as_singly(p, "--lambda 1e-3")

    p = simple("squared", False, 12)
    sparse.save_npz("data.npz", sparse.csr_matrix(p.x * 1e-25, dtype=np.float32))
    as_good_as_singly(p, "--standardize")

    # No pass is spent where floats cannot even find the bias.
    p = simple("squared", True, 12)
    np.save("targets.npy", p.y + 1e13)
    report, single = as_good_as_singly(p, "--lambda 1e-3")
    assert report["passes"] == single["passes"], (report, single)

    # The weight of a key that only held-out rows have is not in the model, so it must not count.
    p = simple("softmax", False, 12)
    write_rows(p.x[:, :-1], p.y)
    Path("data.svm").rename("fewer.svm")
    write_rows(p.x, p.y)
    train(p, "data.svm --loss softmax --lambda 1e-5")
    report, w, _ = train(p, "fewer.svm --valid data.svm --init gpucd.model --lambda 1e-5 --passes 0")
    assert report["joint_fits"] == 1 and report["nonzeros"] == np.count_nonzero(w), report


def limits():
    p = simple("logistic", False, 100)
    posed = f"{p.command()} --lambda 1e-4"
    p.lam = 1e-4
    report, w, model = train(p, f"{posed} --max-seconds 1e-9", (3,))
    assert abs(report["objective"] - p.objective(w, model["bias"])) < 1e-9 * report["objective"], report

    # Wherever the clock stops the runs, each group has had all its passes in the end.
    passes, seconds, status = collections.Counter(), 0.005, 3
    while status == 3:
        command = (
            f"gpucd train {posed} -v --passes 12 --tol 1e-12 --checkpoint progress --max-seconds {seconds}"
        )
        run = subprocess.run(command.split(), capture_output=True, text=True)
        passes.update(
            output for output, _ in set(re.findall(r"^(output \d+/100: |)pass (\d+)", run.stderr, re.M))
        )
        seconds, status = 1.5 * seconds, run.returncode
    assert status == 0 and set(passes.values()) == {12}, (passes, run.stderr)

    # Folds that take several sweeps are given up, and the saved model has its objective.
    p = simple("squared", False, 100)
    for search in ("--lambda 1e-4", "--path 3"):
        report, w, model = train(p, f"{p.command()} --cv 24 {search} --max-seconds 1e-9", (3,))
        assert [point["valid_loss"] for point in report["path"]] == [None], report
        assert abs(report["objective"] - p.objective(w, model["bias"])) < 1e-9 * report["objective"], report

    # Folds in one sweep all count, however soon time runs out. At w = 0 their losses are known.
    p = simple("squared", True, 12)
    fold = np.arange(len(p.y)) % 2
    p.y += 100 * fold[:, None] * (np.arange(len(p.y)) % 4 == 1)[:, None]
    np.save("targets.npy", p.y)
    np.savetxt("folds", fold, "%d")
    report = train(p, f"{p.command()} --folds folds --lambda 1 --max-seconds 1e-9", (3,))[0]
    loss = sum(((p.y[fold == f] - p.y[fold != f].mean(axis=0)) ** 2).sum() for f in range(2)) / 2 / len(p.y)
    assert abs(report["path"][0]["valid_loss"] - loss) < 1e-4 * loss, (report, loss)


if __name__ == "__main__":
    {f.__name__: f for f in (extremes, limits)}[sys.argv[1]]()
