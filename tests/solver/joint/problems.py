"""Seeded problems that are just large enough for the joint solver, and their optima by SciPy."""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize, sparse, special


def softmax(m, y):
    rows = np.arange(len(m))
    slope = special.softmax(m, axis=1)
    slope[rows, y] -= 1
    return special.logsumexp(m, axis=1) - m[rows, y], slope


def summed(formula):
    def loss(m, y):
        values, slope = formula(m, y)
        return values.sum(axis=1), slope

    return loss


# Each row's loss, and its slopes. Two classes are -1 and 1.
LOSSES = {
    "softmax": softmax,
    "logistic": summed(lambda m, y: (np.logaddexp(0, -y * m), -y * special.expit(-y * m))),
    "hinge": summed(lambda m, y: (np.maximum(1 - y * m, 0), -y * (y * m < 1))),
    "squared_hinge": summed(lambda m, y: (np.maximum(1 - y * m, 0) ** 2, -2 * y * np.maximum(1 - y * m, 0))),
    "squared": summed(lambda m, y: ((m - y) ** 2 / 2, m - y)),
    "poisson": summed(lambda m, y: (np.exp(m) - y * m, np.exp(m) - y)),
}


@dataclass
class Problem:
    x: object
    y: np.ndarray
    loss: str
    outputs: int
    arguments: str  # that give gpucd the rows and their labels
    alpha: float = 0
    lam: float = 0
    weights: np.ndarray = None
    offsets: np.ndarray = None
    factors: np.ndarray = None
    flags: list = field(default_factory=list)

    def command(self):
        given = [self.arguments, f"--loss {self.loss}", *self.flags]
        for name, numbers in ("weights", self.weights), ("offsets", self.offsets):
            if numbers is not None:
                np.savetxt(name, numbers)
                given.append(f"--{name} {name}")
        if self.factors is not None:
            np.savetxt("factors", np.c_[np.arange(len(self.factors)), self.factors], "%.17g")
            given.append("--penalty-factors factors")
        return " ".join(given)

    def shares(self):
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights / weights.sum()

    def penalties(self):
        alpha = lam = np.ones(self.x.shape[1]) if self.factors is None else self.factors
        if "--standardize" in self.flags:
            variance = (self.x**2).T @ self.shares() - (self.x.T @ self.shares()) ** 2
            alpha, lam = alpha * np.sqrt(variance.clip(0)), lam * variance.clip(0)
        return self.alpha * alpha[:, None], self.lam * lam[:, None]

    def row_losses(self, w, bias):
        offsets = 0 if self.offsets is None else self.offsets[:, None]
        return LOSSES[self.loss](self.x @ w + bias + offsets, self.y)

    def objective(self, w, bias):
        alpha, lam = self.penalties()
        return self.shares() @ self.row_losses(w, bias)[0] + (alpha * abs(w) + lam / 2 * w * w).sum()

    def solve(self):
        """The weights are the difference of two halves that are not negative, which makes L1 smooth."""
        (alpha, lam), shares = self.penalties(), self.shares()[:, None]
        count = self.x.shape[1] * self.outputs
        means = self.x.T @ shares * ("--no-bias" not in self.flags)

        def parts(v):
            up, down = v[: 2 * count].reshape(2, -1, self.outputs)
            return up, down, v[2 * count :] - (means * (up - down)).sum(axis=0)

        def value(v):
            up, down, bias = parts(v)
            w = up - down
            losses, slopes = self.row_losses(w, bias)
            of_bias = (shares * slopes).sum(axis=0)
            gradient = self.x.T @ (shares * slopes) - means * of_bias + lam * w
            total = shares[:, 0] @ losses + (alpha * (up + down) + lam / 2 * w * w).sum()
            return total, np.r_[(alpha + gradient).ravel(), (alpha - gradient).ravel(), of_bias]

        is_free = self.alpha == 0 and "--positive" not in self.flags
        low = np.r_[
            np.full(count, -np.inf if is_free else 0), np.zeros(count), np.full(self.outputs, -np.inf)
        ]
        high = np.full(len(low), np.inf)
        if is_free or "--positive" in self.flags:
            high[count : 2 * count] = 0
        if "--no-bias" in self.flags:
            low[2 * count :] = high[2 * count :] = 0
        options = {"ftol": 1e-10, "gtol": 0, "maxiter": 2000}
        found = optimize.minimize(
            value, np.zeros(len(low)), jac=True, bounds=optimize.Bounds(low, high), options=options
        )
        up, down, bias = parts(found.x)
        return up - down, bias


def draw_matrix(r, is_dense, outputs):
    """Entries plus rows, times the outputs, are just over 2^20."""
    if is_dense:
        columns = int(r.integers(20, 40))
        rows = (1 << 20) // outputs // columns + 1
        x = r.normal(size=(rows, columns)) @ (np.eye(columns) + 0.2 * r.normal(size=(columns, columns)))
        x = 0.3 * x + r.normal(size=columns)
        x[:, 3] = 2  # the same as the bias
        return x.astype(np.float32).astype(float)
    rows, columns = (1 << 20) // outputs // 9, 120
    kept = r.random((rows, columns)) < 2.5 / np.arange(3, 3 + columns)
    kept[:, -1] = np.arange(rows) < 3  # a short column
    kept[:, 0] = True  # and one of many segments
    return sparse.csr_array((kept * r.uniform(0.2, 1.5, (rows, columns))).astype(np.float32).astype(float))


def write_rows(x, labels):
    x = sparse.csr_array(x)
    cells = [f"{j}:{v:.9g}" for j, v in zip(x.indices.tolist(), x.data.tolist(), strict=True)]
    with open("data.svm", "w") as file:
        for label, first, end in zip(labels, x.indptr, x.indptr[1:], strict=False):
            print(label, *cells[first:end], file=file)


def pose(r, x, kind, outputs):
    margins = x @ (r.normal(size=(x.shape[1], outputs)) * (r.random((x.shape[1], outputs)) < 0.3))
    margins = margins - margins.mean(axis=0) + r.normal(size=outputs) * 0.7
    noisy = margins + r.gumbel(size=margins.shape)
    if kind in ("softmax", "logistic", "squared_hinge"):
        y = noisy.argmax(axis=1)
        y[:outputs] = np.arange(outputs)
        write_rows(x, 3 * y)
        if kind == "softmax":
            return Problem(x, y, kind, outputs, "data.svm")
        return Problem(
            x, 2.0 * (y[:, None] == np.arange(outputs)) - 1, kind, outputs, "data.svm --one-vs-rest"
        )
    if kind == "labels":
        has = noisy > 1.5
        has[:outputs] = np.eye(outputs)
        write_rows(x, (",".join(map(str, row.nonzero()[0])) for row in has))
        return Problem(x, 2.0 * has - 1, "logistic", outputs, "data.svm --multi-label")
    y = 50 + 10 * noisy if kind == "squared" else r.poisson(np.exp(2 + 0.3 * margins)).astype(float)
    np.save("targets.npy", y)
    if sparse.issparse(x):
        sparse.save_npz("data.npz", sparse.csr_matrix(x, dtype=np.float32))
    else:
        np.save("data.npy", x.astype(np.float32))
    return Problem(x, y, kind, outputs, f"data.np{'z' if sparse.issparse(x) else 'y'} --labels targets.npy")


KINDS = ["softmax", "logistic", "squared", "softmax", "labels", "poisson", "squared_hinge"]


def draw(seed):
    """Successive seeds go through the kinds, both layouts and the three penalties."""
    r = np.random.default_rng(seed)
    outputs = int(r.choice([13, 30, 53]))
    p = pose(r, draw_matrix(r, seed % 2 == 0, outputs), KINDS[seed % len(KINDS)], outputs)
    rows, columns = p.x.shape
    strength = 10 ** r.uniform(-3.3, -2.5)
    p.alpha, p.lam = [(0, strength), (strength, 0), (strength, strength)][seed % 3]
    if r.random() < 0.4:
        p.weights = r.choice([0, 0.5, 3], rows)
        p.weights[:outputs] = 1
    if seed % 4 < 3 and p.loss != "softmax":  # that help, or that harm
        known = p.y[:, 0] + r.normal(size=rows) * p.y[:, 0].std()
        p.offsets = (known - known.mean()) / known.std() * (0.3 if seed % 2 else -0.3)
    if r.random() < 0.3:
        p.factors = r.uniform(0.5, 3, columns)
    p.flags = [[], [], ["--standardize"], ["--positive"], ["--no-bias"]][seed % 5]
    return p
