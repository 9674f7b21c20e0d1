#!/usr/bin/env python3
"""Writes, in the current folder, a small dense problem in several forms, and scikit-learn's answers.

Each NAME.expected has a line for each row: the probabilities, margins or values of scikit-learn's model.
"""

import json
import struct
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.svm import LinearSVC

ROWS, COLUMNS = 48, 5
NAMES = np.array(["Zoë", "ash", "elm tree", "木"])


def write_safetensors(path: str, kind: str, features: bytes) -> None:
    entry = {"dtype": kind, "shape": [ROWS, COLUMNS], "data_offsets": [0, len(features)]}
    header = json.dumps({"features": entry}).encode()
    Path(path).write_bytes(struct.pack("<Q", len(header)) + header + features)


def main() -> None:
    random = np.random.default_rng(1)
    x = random.integers(0, 6, (ROWS, COLUMNS)).astype(np.float64)
    margins = (x - 2.5) @ random.normal(size=(COLUMNS, 4)) / 2 + random.normal(size=(ROWS, 4))
    classes, marks = margins.argmax(axis=1), margins[:, :3] > 0.5
    targets = random.poisson(np.exp(margins[:, :3] / 4) * [1, 3, 20]).astype(np.float64)

    np.save("x.npy", x.astype(np.float32))
    np.save("x-by-column.npy", np.asfortranarray(x.astype(">f8")))
    write_safetensors("x.safetensors", "BF16", (x.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes())
    np.save("names.npy", NAMES[classes])
    np.savetxt("names.txt", NAMES[classes], "%s", encoding="utf-8")
    np.save("marks.npy", marks)
    np.save("targets.npy", np.asfortranarray(targets.astype(">i2")))
    np.savetxt("targets.txt", targets, "%g")
    np.save("pickled.npy", np.array([[1, "a"]], dtype=object))
    dump_svmlight_file(x, classes, "classes.svm")
    dump_svmlight_file(x, marks.astype(int), "lists.svm", multilabel=True)

    logistic = LogisticRegression(tol=1e-12, solver="newton-cholesky")
    machine = LinearSVC(tol=1e-12, fit_intercept=False, dual=False)
    counts = PoissonRegressor(alpha=1 / ROWS, tol=1e-12, solver="newton-cholesky")
    answers = {
        "softmax": logistic.fit(x, NAMES[classes]).predict_proba(x),
        "one-vs-rest": OneVsRestClassifier(logistic).fit(x, classes).predict_proba(x),
        "squared-hinge": machine.fit(x, classes).decision_function(x),
        "multi-label": OneVsRestClassifier(logistic).fit(x, marks).predict_proba(x),
        "ridge": Ridge().fit(x, targets).predict(x),
        "poisson": MultiOutputRegressor(counts).fit(x, targets).predict(x),
    }
    for name, values in answers.items():
        np.savetxt(f"{name}.expected", values, "%.8g")


if __name__ == "__main__":
    main()
