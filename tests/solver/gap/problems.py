"""Seeded random problems, and their objective and optimum by NumPy, SciPy and Clarabel."""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

LOSSES = ["squared", "logistic", "softmax", "squared_hinge", "poisson", "gamma", "tweedie", "huber"]
LOSSES += ["hinge", "quantile", "negative_binomial", "binomial", "huber"]
PARAMETERS = {
    "huber": ("delta", [1, 1e-3]),
    "quantile": ("quantile", [0.5, 0.1, 0.95]),
    "negative_binomial": ("theta", [1, 0.2, 50]),
}


@dataclass
class Problem:
    x: np.ndarray
    y: np.ndarray
    loss: str
    alpha: float
    lam: float
    weights: np.ndarray
    offsets: np.ndarray
    factors: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bias: bool
    standardize: bool
    parameter: float

    @property
    def outputs(self):
        return int(self.y.max()) + 1 if self.loss == "softmax" else 1

    def penalties(self):
        """Each column's alpha and lambda."""
        mean = np.average(self.x, 0, self.weights)
        spread = np.sqrt(np.average((self.x - mean) ** 2, 0, self.weights)) if self.standardize else 1
        return (self.alpha * self.factors * spread)[:, None], (self.lam * self.factors * spread**2)[:, None]

    def kinks(self):
        """Each row's corner, and the slopes far to its left and right."""
        if self.loss == "hinge":
            return 2 * self.y - 1, -self.y, 1 - self.y
        left = np.full(len(self.y), -self.parameter)
        return self.y, left, 1 + left if self.loss == "quantile" else -left

    def mean_loss(self, margins):
        """Also its slope in each margin."""
        m, y, sign = margins[:, 0] + self.offsets, self.y, 2 * self.y - 1
        if self.loss == "softmax":
            log_p = margins - np.logaddexp.reduce(margins, 1, keepdims=True)
            truth = np.eye(self.outputs)[y.astype(int)]
            value, slope = -(truth * log_p).sum(1), np.exp(log_p) - truth
        elif self.loss in ("squared", "huber"):
            slope = np.clip(m - y, -self.parameter, self.parameter) if self.loss == "huber" else m - y
            value = slope * (m - y - slope / 2)
        elif self.loss == "logistic":
            value = np.logaddexp(0, -sign * m)
            slope = sign * np.expm1(-value)
        elif self.loss == "squared_hinge":
            short = np.maximum(0, 1 - sign * m)
            value, slope = short**2, -2 * sign * short
        elif self.loss in ("hinge", "quantile"):
            kink, low, high = self.kinks()
            slope = np.where(m < kink, low, high)
            value = slope * (m - kink)
        elif self.loss == "binomial":
            value, slope = (
                y * np.logaddexp(0, -m) + (1 - y) * np.logaddexp(0, m),
                np.exp(-np.logaddexp(0, -m)) - y,
            )
        elif self.loss == "negative_binomial":
            t, z = self.parameter, m - np.log(self.parameter)
            value, slope = (y + t) * np.logaddexp(0, z) - y * m, (y + t) * np.exp(-np.logaddexp(0, -z)) - y
        elif self.loss == "poisson":
            value, slope = np.exp(m) - y * m, np.exp(m) - y
        elif self.loss == "gamma":
            value, slope = y * np.exp(-m) + m, 1 - y * np.exp(-m)
        else:
            up, down = np.exp(m / 2), y * np.exp(np.where(y > 0, -m / 2, 0))
            value, slope = 2 * (up + down), up - down
        share = self.weights / self.weights.sum()
        counts = share > 0
        slope = np.where(counts[:, None], slope.reshape(len(y), -1), 0)
        return share[counts] @ value[counts], share[:, None] * slope

    def objective(self, w, b):
        alpha, lam = self.penalties()
        margins = self.x.astype(np.longdouble) @ w + b
        return float(self.mean_loss(margins)[0] + (alpha * abs(w) + lam / 2 * w * w).sum())


def draw_columns(r, rows):
    """One kind of column, and what it adds to the margin."""
    kind = r.choice(["plain", "plain", "levels", "sparse", "valley", "units", "copy", "year"])
    z, other = r.normal(size=(2, rows))
    if kind == "levels":
        x = np.eye(8)[np.minimum(r.geometric(0.4, rows) - 1, 7)]
        return x, x @ r.normal(size=8)
    if kind == "sparse":
        x = r.normal(size=(rows, 25)) * (r.random((rows, 25)) < 0.1)
        return x, x @ r.normal(size=25) / 2
    if kind == "valley":
        return np.c_[z + 3, z + 3 + other * 10.0 ** -r.integers(1, 6)] * 10.0 ** r.integers(0, 5), other
    if kind == "units":
        return z[:, None] * 10.0 ** r.integers(-4, 7), z
    if kind == "copy":
        return np.c_[z, z, -2 * z], z
    if kind == "year":
        year = r.integers(1995, 2025, rows)
        return np.c_[year, year**2], ((year - 2010) / 12) ** 2 - 0.5
    x = r.normal(size=(rows, 5)) + z[:, None]
    return x, x @ r.normal(size=5) / 3


def draw_labels(r, loss, margin):
    rows, mean = len(margin), np.exp(np.clip(margin / 2, -3, 3))
    if loss == "softmax":
        classes = r.integers(3, 6)
        y = (np.outer(margin, np.linspace(-1, 1, classes)) + r.gumbel(size=(rows, classes))).argmax(1)
        return np.r_[np.arange(classes), y[classes:]]
    if loss in ("logistic", "squared_hinge", "hinge"):
        return np.r_[0, 1, (margin + r.logistic(size=rows))[2:] > 0]
    if loss == "binomial":
        return np.r_[0.25, r.binomial(4, 1 / (1 + np.exp(-margin)))[1:] / 4]
    if loss in ("poisson", "tweedie", "negative_binomial"):
        return np.r_[1, r.poisson(mean)[1:]]
    if loss == "gamma":
        return r.gamma(2, mean / 2)
    return (margin + r.standard_t(3, rows)) * r.choice([1, 1, 30])


def draw(seed, most_rows=300):
    r = np.random.default_rng(seed)
    loss, rows = LOSSES[seed % len(LOSSES)], int(r.integers(most_rows // 8, most_rows))
    parts = [draw_columns(r, rows) for _ in range(r.integers(1, 5))]
    if seed % 5 == 4:  # Too many for the head.
        wide = r.lognormal(size=(rows, 1500)) * (r.random((rows, 1500)) < 0.3 / (2 + np.arange(1500) / 30))
        parts.append((wide, wide[:, :20] @ r.normal(size=20) / 4))
    x = np.hstack([columns for columns, _ in parts]).astype(np.float32).astype(float)
    y = draw_labels(r, loss, sum(effect for _, effect in parts)).astype(np.float32).astype(float)
    weights = r.choice([0, 0.25, 1, 1, 4], rows) if r.random() < 0.3 else np.ones(rows)
    weights[:5] = 1
    x = x[:, x[weights > 0].any(0)]
    count = x.shape[1]
    low, high = np.full(count, -np.inf), np.full(count, np.inf)
    if r.random() < 0.3:
        low, high = r.choice([-np.inf, -np.inf, -0.1, 0], count), r.choice([np.inf, np.inf, 0.2, 0], count)
    has_offsets = loss != "softmax" and r.random() < 0.3
    return Problem(
        x,
        y,
        loss,
        alpha=r.choice([0, 0, 1e-5, 1e-3, 3e-2]),
        lam=r.choice([0, 0, 1e-6, 1e-2]),
        weights=weights,
        offsets=r.normal(0, 0.5, rows) * has_offsets,
        factors=r.choice([0, 0.5, 1, 3], count) if r.random() < 0.3 else np.ones(count),
        low=low,
        high=high,
        bias=r.random() < 0.8,
        standardize=r.random() < 0.2,
        parameter=r.choice(PARAMETERS[loss][1]) if loss in PARAMETERS else 0,
    )


def descend(function, size, bounds=None):
    options = {"maxiter": 1500, "maxfun": 3000, "ftol": 1e-16, "gtol": 1e-12, "maxcor": 20}
    return minimize(function, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def solve_by_parts(p):
    """L-BFGS-B on each weight's positive and negative part, which suits lassos and bounds."""
    (alpha, lam), k = p.penalties(), p.outputs
    mean = p.x.mean(0) * p.bias
    scale = np.sqrt(((p.x - mean) ** 2).mean(0) + 1e-20)[:, None]

    def unpack(v):
        up, down = v[k:].reshape(2, -1, k) / scale
        return up, down, (v[:k] - mean @ (up - down)) * p.bias

    def function(v):
        up, down, b = unpack(v)
        value, slope = p.mean_loss(p.x @ (up - down) + b)
        smooth = (p.x - mean).T @ slope + lam * (up - down)
        value += (alpha * (up + down) + lam / 2 * (up - down) ** 2).sum()
        parts = np.array([alpha + smooth, alpha - smooth]) / scale
        return value, np.r_[slope.sum(0) * p.bias, parts.ravel()]

    tops = (np.array([p.high, -p.low])[:, :, None] * scale).repeat(k, 2).ravel()
    bounds = Bounds(np.r_[np.full(k, -np.inf), np.zeros(len(tops))], np.r_[np.full(k, np.inf), tops])
    up, down, b = unpack(descend(function, k + len(tops), bounds))
    return up - down, b


def solve_whitened(p):
    """L-BFGS in a basis in which the columns are orthogonal, which suits valleys."""
    (alpha, lam), k, rows = p.penalties(), p.outputs, len(p.y)
    design = np.c_[p.x, np.full(rows, float(p.bias))]
    scale = np.linalg.norm(design, axis=0) + (not p.bias)
    ridge = np.diag(np.sqrt(np.r_[lam[:, 0], 0]))
    _, values, vectors = np.linalg.svd(np.r_[design / np.sqrt(rows), ridge] / scale, full_matrices=False)
    kept = values > 1e-10 * values[0]
    basis = vectors[kept].T / values[kept] / scale[:, None]

    def function(v):
        both = basis @ v.reshape(-1, k)
        w, (value, slope) = both[:-1], p.mean_loss(design @ both)
        gradient = design.T @ slope
        gradient[:-1] += alpha * np.sign(w) + lam * w
        return value + (alpha * abs(w) + lam / 2 * w * w).sum(), (basis.T @ gradient).ravel()

    both = basis @ descend(function, basis.shape[1] * k).reshape(-1, k)
    return both[:-1], both[-1] * p.bias


def solve_program(p):
    """Clarabel's interior point method. Its unknowns are w, b, |w|, and each miss's positive, negative and
    squared part."""
    (alpha, lam), (kink, left, right), (rows, count) = p.penalties(), p.kinks(), p.x.shape
    share, mean = p.weights / p.weights.sum(), p.x.mean(0) * p.bias * (count < 200)
    scale = np.sqrt(((p.x - mean) ** 2).mean(0) + 1e-20)
    w, b, size, up, down, inner = (
        sparse.eye_array(2 * count + 1 + 3 * rows).tocsr()[part]
        for part in np.split(np.arange(2 * count + 1 + 3 * rows), np.cumsum([count, 1, count, rows, rows]))
    )
    margins = (
        sparse.csr_array((p.x - mean) / scale) @ w + sparse.csr_array(np.full((rows, 1), float(p.bias))) @ b
    )
    misses = up - down + inner * (p.loss == "huber")
    matrix = sparse.vstack([margins - misses, w - size, -w - size, -up, -down, w, -w]).tocsr()
    limits = np.r_[kink - p.offsets, np.zeros(2 * count + 2 * rows), p.high * scale, -p.low * scale]
    kept = np.isfinite(limits)
    solution = clarabel.DefaultSolver(
        sparse.diags_array(lam[:, 0] / scale**2 @ w + share @ inner).tocsc(),
        alpha[:, 0] / scale @ size + share * right @ up - share * left @ down,
        matrix[kept].tocsc(),
        limits[kept],
        [clarabel.ZeroConeT(rows), clarabel.NonnegativeConeT(kept.sum() - rows)],
        quiet_settings(),
    ).solve()
    weights = w @ solution.x / scale
    return weights[:, None], (b @ solution.x - mean @ weights) * p.bias


def quiet_settings():
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    return settings


def best_objective(p):
    """That of some weights within the bounds, so never under the optimum."""
    with np.errstate(all="ignore"):
        if p.loss in ("hinge", "quantile", "huber"):
            found = [solve_program(p)]
        else:
            found = [solve_by_parts(p), *([solve_whitened(p)] if p.x.shape[1] < 200 else [])]
        return np.nanmin([p.objective(np.clip(w, p.low[:, None], p.high[:, None]), b) for w, b in found])
