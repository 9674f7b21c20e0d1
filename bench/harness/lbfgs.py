"""The GPU baseline: L-BFGS with diagonal scaling, for L2-penalised logistic regression.

An iteration costs two sparse products, each on a CSR matrix of floats, as cuSPARSE likes them. The line
search moves along the margins and needs no product. The two-loop recursion runs on the host, on the history's
inner products, so that it costs two dense products and not forty small kernels.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = Any  # NumPy's or CuPy's
MEMORY = 10
MAX_HALVINGS = 30
SUFFICIENT_DECREASE = 1e-4


def _mean(values: Array) -> Array:
    """In double precision. Of CuPy's reductions, only a plain sum is sure to go through CUB."""
    return values.astype(np.float64).sum() / len(values)


def _combination(products: NDArray[np.float64], slots: list[int]) -> NDArray[np.float64]:
    """The direction, as a combination of the history's rows: steps, gradient changes, then the gradient.

    `products` holds the rows' inner products, and `slots` the pairs in use, oldest first."""
    combination = np.zeros(len(products))
    combination[-1] = -1
    taken = {}
    for s in reversed(slots):
        taken[s] = products[s] @ combination / products[s, MEMORY + s]
        combination[MEMORY + s] -= taken[s]
    if slots:
        newest = MEMORY + slots[-1]
        combination *= products[slots[-1], newest] / products[newest, newest]
    for s in slots:
        combination[s] += taken[s] - products[MEMORY + s] @ combination / products[s, MEMORY + s]
    return combination


class Lbfgs:
    """A point is the weights, then the bias. `xp` is the array module that the matrices belong to."""

    def __init__(self, xp: Any, rows: Array, labels: Array, to_host: Callable[[Array], Any]) -> None:
        self.xp, self.to_host = xp, to_host
        self.rows, self.columns = rows, rows.T.tocsr()
        self.columns.has_canonical_format = True  # or CuPy checks it, slowly, inside the first product
        self.squares = self.columns.power(2)
        self.squares.has_canonical_format = True
        self.signs = xp.where(labels > 0, 1.0, -1.0).astype(np.float32)

    def _objective(self, point: Array, margins: Array, lambda_: float) -> float:
        losses = self.xp.logaddexp(np.float32(0), -self.signs * margins)
        return float(_mean(losses) + lambda_ / 2 * (point[:-1] * point[:-1]).sum())

    def _gradient(self, point: Array, margins: Array, lambda_: float) -> Array:
        slopes = -self.signs / (1 + self.xp.exp(self.signs * margins))
        gradient = self.xp.empty_like(point)
        gradient[:-1] = (self.columns @ slopes) / len(slopes) + lambda_ * point[:-1]
        gradient[-1] = _mean(slopes)
        return gradient

    def _scales(self, curvature: float, lambda_: float) -> Array:
        """One over the root of the Hessian's diagonal, at the start."""
        diagonal = self.xp.full(self.columns.shape[0] + 1, curvature)
        diagonal[:-1] = (self.squares @ self.xp.ones_like(self.signs)) * (
            curvature / len(self.signs)
        ) + lambda_
        return 1 / self.xp.sqrt(diagonal)

    def iterate(self, lambda_: float) -> Iterator[tuple[float, Array]]:
        """Yields the objective and the point after each iteration, until no step lowers the objective."""
        xp = self.xp
        positive = (float(_mean(self.signs)) + 1) / 2
        bias = float(np.log(positive / (1 - positive)))
        scales = self._scales(positive * (1 - positive), lambda_)
        point, margins = xp.zeros_like(scales), xp.full_like(self.signs, bias)
        point[-1] = bias
        objective = self._objective(point, margins, lambda_)
        history = xp.zeros((2 * MEMORY + 1, len(point)))  # in the scaled variables
        history[-1] = scales * self._gradient(point, margins, lambda_)
        slots: list[int] = []
        while True:
            products = self.to_host(history @ history.T)
            combination = _combination(products, slots)
            slope = float(products[-1] @ combination)
            scaled = xp.asarray(combination) @ history
            direction = scales * scaled
            single = direction.astype(np.float32)
            moves = self.rows @ single[:-1] + single[-1]
            length = 1.0
            for _ in range(MAX_HALVINGS):
                trial = point + length * direction, margins + length * moves
                reached = self._objective(*trial, lambda_)
                if reached < objective + SUFFICIENT_DECREASE * length * slope:
                    break
                # The minimum of the parabola through both objectives, kept within safe bounds.
                parabola = -slope * length**2 / (2 * (reached - objective - slope * length) or 1.0)
                length = min(length / 2, max(length / 10, parabola))
            else:
                return
            (point, margins), objective = trial, reached
            yield objective, point
            gradient = scales * self._gradient(point, margins, lambda_)
            slots.append(slots.pop(0) if len(slots) == MEMORY else len(slots))
            history[slots[-1]] = length * scaled
            history[MEMORY + slots[-1]] = gradient - history[-1]
            history[-1] = gradient
