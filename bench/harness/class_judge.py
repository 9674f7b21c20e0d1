"""The judge of models with a column for each class: NumPy in doubles, with none of gpucd's code."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .lbfgs import Array
from .machine import cores
from .problems import Problem

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Model:
    classes: Array  # ascending
    weights: Array  # [key, class]
    bias: Array


def read_rows(file: Path) -> tuple[Any, Array]:
    """A .npy matrix, mapped, with the labels beside it; or libsvm text as CSR. Columns are keys."""
    if file.suffix == ".npy":
        return np.load(file, mmap_mode="r"), np.loadtxt(file.with_suffix(".labels"))
    from sklearn.datasets import load_svmlight_file

    rows, labels = load_svmlight_file(str(file), zero_based=True)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows, labels


def read_model(file: Path, columns: int) -> Model:
    """By the layout in docs/formats.md."""
    content = file.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])

    def tensor(name: str, kind: str) -> Array:
        shape, offset = header[name]["shape"], header[name]["data_offsets"][0]
        return np.frombuffer(content, kind, int(np.prod(shape)), start + offset).reshape(shape)

    bias = tensor("bias", "<f8")
    weights = np.zeros((columns, len(bias)))
    weights[tensor("keys", "<u8")] = tensor("weights", "<f8")
    return Model(np.array(json.loads(header["__metadata__"]["labels"])), weights, bias)


def objective(problem: Problem, rows: Any, labels: Array, model: Model) -> float:
    """For softmax, or else the squared hinge of each class against the rest."""
    from threadpoolctl import threadpool_limits

    if not np.isin(labels, model.classes).all():
        raise ValueError("the model lacks a class")
    weights = np.ascontiguousarray(model.weights, np.float64)

    def loss(first: int) -> float:
        margins = np.asarray(rows[first : first + CHUNK_ROWS].astype(np.float64) @ weights) + model.bias
        own = np.arange(len(margins)), np.searchsorted(model.classes, labels[first : first + CHUNK_ROWS])
        if problem.one_vs_rest:
            margins[own] *= -1
            return float((np.maximum(1 + margins, 0) ** 2).sum())
        margins -= margins.max(axis=1, keepdims=True)
        return float((np.log(np.exp(margins).sum(axis=1)) - margins[own]).sum())

    with threadpool_limits(1), ThreadPoolExecutor(cores()) as pool:
        total = sum(pool.map(loss, range(0, len(labels), CHUNK_ROWS)))
    penalty = problem.alpha * np.abs(weights).sum() + problem.lambda_ / 2 * (weights**2).sum()
    return float(total / len(labels) + penalty)


def judge_file(problem: Problem, data: Path, model: Path) -> float:
    rows, labels = read_rows(data)
    return objective(problem, rows, labels, read_model(model, rows.shape[1]))
