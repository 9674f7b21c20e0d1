"""scikit-learn's linear models, and glum's, which has their interface. The setting is the tolerance."""

from typing import Any

import numpy as np

from .lbfgs import Array
from .problems import Problem
from .solvers import MAX_ITERATIONS, Solver, densest


class Scikit(Solver):
    """Each estimator with its default solver."""

    def convert(self) -> None:
        self.matrix = densest(self.rows).astype(np.float64)

    def solver(self, problem: Problem) -> dict[str, str]:
        return {}

    def fit(self, problem: Problem, setting: float) -> None:
        from sklearn import linear_model

        options: dict[str, Any] = {"tol": setting, "max_iter": MAX_ITERATIONS, **self.solver(problem)}
        rows, labels, weights = len(self.labels), self.labels, None
        if problem.alpha:
            self.fitted = linear_model.Lasso(problem.alpha, **options)
        elif problem.loss == "squared":
            self.fitted = linear_model.Ridge(problem.lambda_ * rows, **options)
        elif problem.loss == "poisson":
            # It has no offsets. Rates, weighted by exposure, pose the same problem over the exposure's mean.
            weights = np.ones(rows) if self.offsets is None else np.exp(self.offsets)
            labels = labels / weights
            self.fitted = linear_model.PoissonRegressor(alpha=problem.lambda_ / weights.mean(), **options)
        else:
            self.fitted = linear_model.LogisticRegression(C=1 / (problem.lambda_ * rows), **options)
        self.fitted.fit(self.matrix, labels, weights)

    def model(self) -> tuple[Array, Array]:
        return self.fitted.coef_.T, self.fitted.intercept_


class ScikitNewton(Scikit):
    def solver(self, problem: Problem) -> dict[str, str]:
        return {"solver": "newton-cholesky" if problem.loss == "poisson" else "newton-cg"}


class Glum(Scikit):
    """For counts."""

    def convert(self) -> None:
        self.matrix = self.rows.tocsc().astype(np.float64)

    def fit(self, problem: Problem, setting: float) -> None:
        from glum import GeneralizedLinearRegressor

        strength = problem.alpha + problem.lambda_
        self.fitted = GeneralizedLinearRegressor(
            family="poisson", alpha=strength, l1_ratio=problem.alpha / strength, gradient_tol=setting
        )
        self.fitted.fit(self.matrix, self.labels, offset=self.offsets)
