"""Writes programs.tsv: the optima of hinge, quantile and narrow huber on the real datasets, by Clarabel.

Run it in this folder, with the datasets' folder as its argument.
"""

import sys
from pathlib import Path

import clarabel
import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

# The file, the loss, its parameter, alpha and lambda.
CASES = """
heart_scale.svm hinge 0 0 0.004
heart_scale.svm hinge 0 0.01 0
heart_scale.svm hinge 0 0 0
heart_scale.svm quantile 0.3 0.01 0.01
agaricus.svm.gz hinge 0 0 0.00015
agaricus.svm.gz hinge 0 0.001 0
sms_spam.svm.gz hinge 0 0 0.00018
sms_spam.svm.gz hinge 0 0.001 0
sms_spam.svm.gz hinge 0 0.0001 0.001
sms_spam.svm.gz quantile 0.9 0.001 0
cpu_performance.svm quantile 0.5 0 0
cpu_performance.svm quantile 0.9 0.01 0
cpu_performance.svm quantile 0.1 0 0.005
cpu_performance.svm huber 0.01 0 0
dna.svm.gz quantile 0.5 0.001 0
dna.svm.gz quantile 0.25 0 0.0005
doctor_visits.svm.gz quantile 0.5 0 0
doctor_visits.svm.gz quantile 0.95 0.001 0
doctor_visits.svm.gz huber 0.001 0 0.0001
"""


def solve(path: Path, loss: str, parameter: float, alpha: float, ridge: float) -> float:
    """The unknowns are w's positive and negative parts, each miss's, its squared part, and the bias."""
    x, y = load_svmlight_file(str(path), dtype=np.float32)
    rows, count = x.shape
    left, right = np.full(rows, -parameter), np.full(rows, parameter if loss == "huber" else 1 - parameter)
    if loss == "hinge":
        y = np.where(y == y.max(), 1, -1)
        left, right = np.minimum(-y, 0), np.maximum(-y, 0)
    eye, signed = sparse.eye_array(rows), 2 * (count + rows)
    misses = sparse.hstack([x, -x, -eye, eye, -eye * (loss == "huber"), np.ones((rows, 1))])
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, 1e-11, 1e-11
    solution = clarabel.DefaultSolver(
        sparse.diags_array(
            np.r_[np.full(2 * count, rows * ridge), np.zeros(2 * rows), np.ones(rows), 0]
        ).tocsc(),
        np.r_[np.full(2 * count, rows * alpha), right, -left, np.zeros(rows + 1)],
        sparse.vstack([misses, -sparse.eye_array(signed, signed + rows + 1)]).tocsc(),
        np.r_[y, np.zeros(signed)],
        [clarabel.ZeroConeT(rows), clarabel.NonnegativeConeT(signed)],
        settings,
    ).solve()
    assert abs(solution.obj_val_dual / solution.obj_val - 1) < 1e-8
    return float(solution.obj_val / rows)


def main() -> None:
    lines = ["file\targuments\tobjective"]
    for case in CASES.strip().splitlines():
        name, loss, parameter, alpha, ridge = case.split()
        best = solve(Path(sys.argv[1], name), loss, float(parameter), float(alpha), float(ridge))
        option = {"hinge": "", "quantile": f" --quantile {parameter}", "huber": f" --delta {parameter}"}[loss]
        lines.append(f"{name}\t--loss {loss}{option} --alpha {alpha} --lambda {ridge}\t{best:.10g}")
    Path("programs.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
