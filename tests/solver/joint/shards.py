"""shards.py NAME ARGUMENTS: the joint solver on shards that divide the rows, against SciPy and one shard."""

import sys
from pathlib import Path

import numpy as np
from check import simple, train
from problems import draw, pose, write_rows
from scipy import sparse

THREE, EIGHT = "--gpus 0,0,0", "--gpus 0,0,0,0,0,0,0,0"


def model_bytes():
    return Path("gpucd.model").read_bytes()


def agrees(p, posed, layout, launcher=()):
    """Returns the reports of one shard and of the layout, whose model is left."""
    one, _, expected = train(p, posed)
    report, w, model = train(p, f"{posed} {layout}", launcher=launcher)
    case = posed, layout, report
    assert report["split"] == "rows" and report["joint_fits"] == one["joint_fits"] > 0, case
    assert abs(report["objective"] - one["objective"]) <= 1e-4 * abs(one["objective"]), (one, case)
    p.alpha, p.lam = report["alpha"], report["lambda"]
    assert abs(report["objective"] - p.objective(w, model["bias"])) <= 1e-9 * abs(one["objective"]), case
    assert model.keys() == expected.keys()
    for name in model.keys() - {"weights", "bias"}:
        np.testing.assert_allclose(model[name], expected[name], rtol=0.1, err_msg=name)
    for ours, theirs in zip(report.get("path", []), one.get("path", []), strict=True):
        for name, share in ("alpha", 1e-5), ("valid_loss", 2e-3), ("valid_error", 0.02):
            assert abs(ours[name] - theirs[name]) <= share * abs(theirs[name]), (name, ours, theirs)
    return one, report


def optima(first, end):
    for seed in range(int(first), int(end)):
        p = draw(seed)
        posed, layout = (
            f"{p.command()} --alpha {p.alpha} --lambda {p.lam}",
            [THREE, "--gpus 0,0", EIGHT][seed % 3],
        )
        one, report = agrees(p, posed, layout)
        assert report["passes"] <= 1.3 * one["passes"] + 3, (one, report)
        first_bytes = model_bytes()
        train(p, f"{posed} {layout} --threads 3")
        assert model_bytes() == first_bytes


def with_folds(kind, is_dense):
    p = simple(kind, is_dense, 20)
    np.savetxt("folds", np.arange(len(p.y)) * 3 // len(p.y), "%d")  # so that a shard has one fold alone
    return p, f"{p.command()} --folds folds --path 3 --path-min 1e-2"


def validation():
    """Folds, and held-out rows that fill the last shard and have a key of their own."""
    agrees(*with_folds("labels", False), THREE)
    p = simple("softmax", False, 12)
    write_rows(sparse.hstack([p.x, np.ones((len(p.y), 1))]), 3 * p.y)
    Path("data.svm").rename("valid.svm")
    write_rows(p.x, 3 * p.y)
    p.flags = ["--standardize"]
    agrees(p, f"{p.command()} --valid valid.svm --lambda 1e-3", THREE)


def few_rows():
    r = np.random.default_rng(0)
    for x in r.normal(size=(7, 400)), sparse.random_array((7, 2000), density=0.1, rng=r).tocsr():
        p = pose(r, x.astype(np.float32).astype(float), "squared", 1 + (1 << 20) // (x != 0).sum())
        agrees(p, f"{p.command()} --lambda 10 --compact", EIGHT)


def ranks(mpirun):
    """They add in the same order. A limit on time ends them together."""
    launcher = ["bash", "-c", f'{mpirun} "$@" --threads 1', "-"]
    p, posed = with_folds("softmax", True)
    agrees(p, posed, THREE)
    of_shards = model_bytes()
    train(p, posed, launcher=launcher)
    assert model_bytes() == of_shards
    p = simple("labels", False, 53)
    agrees(p, f"{p.command()} --alpha 1e-3", "", launcher)
    report = train(p, f"{p.command()} --passes 1000000 --max-seconds 0.2", (0, 3), launcher)[0]
    assert report["joint_fits"] == 1 and 0 < report["passes"] < 1000000, report


if __name__ == "__main__":
    {f.__name__: f for f in (optima, validation, few_rows, ranks)}[sys.argv[1]](*sys.argv[2:])
