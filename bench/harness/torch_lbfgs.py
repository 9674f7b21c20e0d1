"""PyTorch's stock L-BFGS in floats, for problems with a ridge. It is told when it has arrived."""

import contextlib
import math
import time
from dataclasses import dataclass
from typing import Any

from scipy import sparse

from .lbfgs import Array
from .problems import Problem
from .solvers import MAX_ITERATIONS, Solver, densest

WARM_UP_SECONDS = 0.2


class _ArrivedError(Exception):
    """Ends an optimiser's step from within."""


@dataclass(frozen=True)
class Tensors:
    rows: Any
    columns: Any  # the transpose, which autograd would form anew for each gradient of a sparse product
    labels: Any  # for softmax, the classes' positions
    offsets: Any


def upload(rows: Any, labels: Array, offsets: Array | None, device: str) -> Tensors:
    import torch

    def sent(array: Array) -> Any:
        return torch.from_numpy(array).to(device)

    if sparse.issparse(rows):
        matrix = torch.sparse_csr_tensor(sent(rows.indptr), sent(rows.indices), sent(rows.data), rows.shape)
        columns = matrix.t().to_sparse_csr()
    else:
        matrix = sent(rows)
        columns = matrix.t()
    shifts = None if offsets is None else sent(offsets).float()[:, None]
    tensors = Tensors(matrix, columns, sent(labels).float(), shifts)
    tensors.labels.sum().item()  # waits for the device
    return tensors


def fit(data: Tensors, problem: Problem, target: float, limit: float = math.inf) -> tuple[Array, Array, int]:
    """The weights, the bias and the evaluations, once one of those reaches `target` or `limit` has passed."""
    import torch
    from torch.nn import functional

    start, evaluations = time.perf_counter(), 0
    labels = data.labels.long() if problem.loss == "softmax" else data.labels[:, None]
    labels = (labels > 0).float() if problem.loss == "logistic" else labels
    mean_loss = {
        "softmax": lambda margins: functional.cross_entropy(margins, labels),
        "logistic": lambda margins: functional.binary_cross_entropy_with_logits(margins, labels),
        "poisson": lambda margins: functional.poisson_nll_loss(margins, labels),
        "squared": lambda margins: functional.mse_loss(margins, labels) / 2,
    }[problem.loss]
    outputs = int(labels.max()) + 1 if problem.loss == "softmax" else 1
    weights = torch.zeros(data.rows.shape[1], outputs, device=labels.device)
    bias = torch.zeros(outputs, device=labels.device)
    optimiser: Any = torch.optim.LBFGS(
        [weights, bias],
        max_iter=MAX_ITERATIONS,
        tolerance_grad=0,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Any:
        nonlocal evaluations
        evaluations += 1
        margins = torch.addmm(bias if data.offsets is None else bias + data.offsets, data.rows, weights)
        loss: Any = mean_loss(margins.requires_grad_())  # type: ignore[no-untyped-call]
        objective = loss.detach() + problem.lambda_ / 2 * weights.square().sum()
        if objective.item() <= target or time.perf_counter() - start > limit:
            raise _ArrivedError
        (slopes,) = torch.autograd.grad(loss, margins)
        weights.grad = torch.addmm(weights, data.columns, slopes, beta=problem.lambda_)
        bias.grad = slopes.sum(0)
        return objective

    with contextlib.suppress(_ArrivedError):
        optimiser.step(evaluate)
    return weights.cpu().numpy(), bias.cpu().numpy(), evaluations


class HostTorch(Solver):
    """The setting is the error at which it stops, knowing the best objective."""

    device = "cpu"

    def convert(self) -> None:
        self.tensors = upload(densest(self.rows), self.labels, self.offsets, self.device)

    def fit(self, problem: Problem, setting: float) -> None:
        assert problem.best is not None
        limit = math.inf if problem.best else WARM_UP_SECONDS  # A warm-up has a best of 0.
        self.weights, self.bias, _ = fit(self.tensors, problem, problem.best * (1 + setting), limit)

    def model(self) -> tuple[Array, Array]:
        return self.weights, self.bias


class GpuTorch(HostTorch):
    device = "cuda"
