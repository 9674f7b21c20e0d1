"""Writes peers.tsv: the weights that other tools fit, beside the options that docs/converting.md gives.

Run it in this folder, with scikit-learn, XGBoost, liblinear-train, and R with glmnet installed.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xgboost
from sklearn import linear_model
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import StandardScaler
from solve_options import COLUMNS, Array, write_lines
from solve_options import ROWS as N

# The tool's settings, gpucd's arguments, and the bias followed by the weights.
Fit = tuple[str, str, Array]


def load(name: str) -> tuple[Array, Array]:
    x, y = load_svmlight_file(name)
    return x.toarray(), y


def scikit_learn() -> Iterator[Fit]:
    logistic = linear_model.LogisticRegression
    newton = {"tol": 1e-12, "solver": "newton-cholesky"}
    for model, arguments in [
        (linear_model.ElasticNet(0.1, l1_ratio=0.3, tol=1e-12), "amounts.svm --alpha 0.03 --lambda 0.07"),
        (linear_model.Ridge(6), f"amounts.svm --lambda {6 / N}"),
        (logistic(**newton), "binary.svm"),
        (logistic(class_weight={1: 3}, **newton), "binary.svm --class-weight 1=3"),
        (logistic(class_weight="balanced", **newton), "binary.svm --class-weight balanced"),
        (linear_model.PoissonRegressor(alpha=0.1, **newton), "counts.svm --loss poisson --lambda 0.1"),
        (linear_model.GammaRegressor(alpha=0.1, **newton), "amounts.svm --loss gamma --lambda 0.1"),
    ]:
        model.fit(*load(arguments.split()[0]))
        yield " ".join(str(model).split()), arguments, np.append(model.intercept_, model.coef_)

    x, y = load("binary.svm")
    scaler = StandardScaler().fit(x)
    model = logistic(C=0.25, l1_ratio=0.2, solver="saga", tol=1e-12, max_iter=10**5, random_state=0)
    weights = model.fit(scaler.transform(x), y).coef_[0] / scaler.scale_
    arguments = f"binary.svm --standardize --alpha {0.2 / (0.25 * N)} --lambda {0.8 / (0.25 * N)}"
    settings = "StandardScaler, LogisticRegression(C=0.25, l1_ratio=0.2)"
    yield settings, arguments, np.append(model.intercept_ - weights @ scaler.mean_, weights)


def liblinear() -> Iterator[Fit]:
    strength = 1 / (0.5 * N)
    for solver, arguments in [
        ("-s 0", f"binary.svm --loss logistic --lambda {strength}"),
        ("-s 6", f"binary.svm --loss logistic --alpha {strength}"),
        ("-s 2", f"binary.svm --loss squared_hinge --lambda {strength}"),
        ("-s 5", f"binary.svm --loss squared_hinge --alpha {strength}"),
        ("-s 11 -p 0", f"amounts.svm --loss squared --lambda {strength / 2}"),
    ]:
        command = f"liblinear-train {solver} -c 0.5 -e 1e-10 -q"
        with tempfile.NamedTemporaryFile() as model:
            subprocess.run([*command.split(), arguments.split()[0], model.name], check=True)
            text = Path(model.name).read_text()
        weights = np.array(text.split()[-COLUMNS:], dtype=float) * (-1 if "label 0 1" in text else 1)
        yield command, f"{arguments} --no-bias", np.append(0, weights)


def gblinear() -> Iterator[Fit]:
    _, y = load("binary.svm")
    shrink = N / (N + 2 * y.sum())
    plain = "--alpha 0.01 --lambda 0.02"
    for settings, arguments in [
        ({"objective": "reg:squarederror"}, f"amounts.svm {plain}"),
        ({"objective": "count:poisson"}, f"counts.svm --loss poisson {plain}"),
        ({"objective": "reg:gamma"}, f"amounts.svm --loss gamma {plain}"),
        ({"objective": "reg:tweedie"}, f"counts.svm --loss tweedie {plain}"),
        (
            {"objective": "binary:logistic", "scale_pos_weight": "3"},
            f"binary.svm --class-weight 1=3 --alpha {0.01 * shrink} --lambda {0.02 * shrink}",
        ),
    ]:
        x, y = load(arguments.split()[0])
        common = {"booster": "gblinear", "updater": "coord_descent", "alpha": 0.01, "lambda": 0.02}
        model = xgboost.train(common | settings, xgboost.DMatrix(x, y, base_margin=np.zeros(N)), 1000)
        numbers = [float(word) for word in model.get_dump()[0].split() if not word.endswith(":")]
        yield f"gblinear {' '.join(settings.values())}", arguments, np.array(numbers)


def glmnet() -> Iterator[Fit]:
    deviation = load("amounts.svm")[1].std()
    # factors.txt, whose mean over the columns glmnet divides by.
    factors = (0, 3, 0.5, 1, 0, 1, 1, 1)
    for settings, arguments in [
        ('family="binomial", alpha=0.5, lambda=0.04', "binary.svm --alpha 0.02 --lambda 0.02"),
        ("alpha=0.5, lambda=0.2", f"amounts.svm --alpha 0.1 --lambda {0.1 / deviation}"),
        ("lambda=0.1, intercept=FALSE", "amounts.svm --alpha 0.1 --no-bias"),
        (
            f'family="poisson", lambda=0.1, penalty.factor=c{factors}',
            f"counts.svm --loss poisson --alpha {0.1 / np.mean(factors)} --penalty-factors factors.txt",
        ),
    ]:
        x, y = load(arguments.split()[0])
        table = "\n".join(" ".join(map(str, row)) for row in np.column_stack([y, x]))
        script = (
            'd <- as.matrix(read.table(file("stdin")));'
            f"fit <- glmnet::glmnet(d[, -1], d[, 1], {settings}, thresh=1e-20); cat(as.vector(coef(fit)))"
        )
        output = subprocess.check_output(["Rscript", "-e", script], input=table, text=True)
        yield f"glmnet({settings})", f"{arguments} --standardize", np.array(output.split(), dtype=float)


def main() -> None:
    lines = ["peer\targuments\tbias_and_weights"]
    for peer, arguments, numbers in [*scikit_learn(), *liblinear(), *gblinear(), *glmnet()]:
        lines.append(f"{peer}\t{arguments}\t{' '.join(f'{number:.7g}' for number in numbers)}")
    write_lines("peers.tsv", lines)


if __name__ == "__main__":
    main()
