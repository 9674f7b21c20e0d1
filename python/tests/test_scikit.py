"""The estimators among scikit-learn's own, which are also the outside reference."""

import copy
import pickle

import gpucd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.mark.filterwarnings("ignore:the chosen strength")
@parametrize_with_checks([gpucd.Classifier(), gpucd.Regressor()])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("edges", [[0], [-1, 2]])
def test_logistic_and_softmax_are_scikits(rows, edges):
    X, y = rows[0], 10 * np.digitize(rows[1], edges)
    weights = 1 + np.arange(len(y)) % 3
    ours = gpucd.Classifier(cost=0.5, class_weight={0: 2}).fit(X, y, weights / np.where(y == 0, 2, 1))
    theirs = linear_model.LogisticRegression(C=0.5, solver="newton-cg", tol=1e-12).fit(X, y, weights)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert 0 <= ours.gap_ < 1e-4
    assert ours.n_iter_ == ours.report_["passes"] > 0


def test_a_lasso_of_two_targets_is_scikits(rows):
    X, y = rows[0], np.column_stack([rows[1], rows[1] ** 2])
    ours = gpucd.Regressor(alpha=0.2).fit(X, y)
    theirs = linear_model.Lasso(0.2, tol=1e-12).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


def test_offsets_are_exposures(rows):
    X, random = rows[0], np.random.default_rng(1)
    years = random.uniform(0.5, 2, len(X))
    claims = random.poisson(years * np.exp(0.3 * X[:, 0]))
    ours = gpucd.Regressor(loss="poisson", reg_lambda=0).fit(X, claims, offsets=np.log(years))
    theirs = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    theirs.fit(X, claims / years, years)
    assert_allclose(ours.predict(X, offsets=np.log(years)), theirs.predict(X) * years, rtol=1e-5)


def test_a_search_of_a_pipeline_in_two_processes(rows):
    X, y = rows[0], np.where(rows[1] > 0, "up", "down")
    pipeline = make_pipeline(StandardScaler(), gpucd.Classifier())
    search = GridSearchCV(pipeline, {"classifier__alpha": [10, 0.001]}, n_jobs=2, cv=3).fit(X, y)
    assert search.best_params_ == {"classifier__alpha": 0.001}
    assert search.score(X, y) > 0.8


def test_copies_predict_and_learn_the_same(frames):
    train, test = frames
    model = gpucd.Classifier(target="clicked", ignore="id").fit(train)
    twins = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    before = model.predict_proba(test)
    after = model.partial_fit(test).predict_proba(test)
    assert abs(after - before).max() > 0.01
    for twin in twins:
        assert_array_equal(twin.predict_proba(test), before)
        assert_array_equal(twin.partial_fit(test).predict_proba(test), after)


@pytest.mark.parametrize("classes", [[7, -3, 5], ["c", "a", "b"]])
def test_a_first_batch_may_lack_classes(rows, classes):
    X, y = rows[0], np.array(classes)[np.digitize(rows[1], [-1, 2])]
    first = y == classes[0]
    model = gpucd.Classifier().partial_fit(X[first][:3], y[first][:3], classes)
    assert model.classes_.tolist() == sorted(classes)
    for _ in range(10):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.7
    for loss in (None, "softmax"):
        with pytest.raises(ValueError, match=r"not among `classes`|neither of the model's classes"):
            gpucd.Classifier(loss=loss).partial_fit(X, y, classes[:2])
    with pytest.raises(ValueError, match="update does not take `positive`"):
        gpucd.Classifier(positive=True).partial_fit(X, y, classes)


def test_a_label_that_no_row_has_keeps_its_column(rows):
    X, y = rows
    labels = np.column_stack([y > 0, np.zeros(len(y), bool), y > 2])
    model = gpucd.Classifier().fit(X, labels)
    last = gpucd.Classifier().fit(X, labels[:, 2])
    assert_allclose(model.predict_proba(X)[:, 2], last.predict_proba(X)[:, 1], atol=1e-5)
    assert_allclose(model.coef_[1:], [np.zeros(5), last.coef_[0]], atol=1e-5)
    assert not model.predict(X)[:, 1].any()
    assert_array_equal(gpucd.Classifier().fit(X, sparse.coo_array(labels)).coef_, model.coef_)


def test_validation_and_folds_choose_a_penalty(rows):
    X, y = rows
    model = gpucd.Regressor(path=5).fit(X[:200], y[:200], valid=(X[200:], y[200:]))
    chosen = model.report_["path"][model.report_["chosen"]]
    assert chosen["valid_loss"] == pytest.approx(np.mean((model.predict(X[200:]) - y[200:]) ** 2) / 2)
    half = np.arange(len(y)) % 2
    losses = [
        gpucd.Regressor(alpha=0.1).fit(X[half != k], y[half != k]).evaluate(X[half == k], y[half == k])
        for k in (0, 1)
    ]
    folded = gpucd.Regressor(alpha=0.1).fit(X, y, folds=half).report_["path"][0]
    assert folded["valid_loss"] == pytest.approx(np.mean([loss["mean_loss"] for loss in losses]), rel=1e-3)


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_validation_rows_may_lack_a_class_that_is_a_string(rows, make):
    X, y = rows[0], np.array(["a", "b", "c"])[np.digitize(rows[1], [-1, 2])]
    held = y != "a"
    for form in (np.asarray, pd.DataFrame):
        model = gpucd.Classifier(cost=1).fit(make(X), y, valid=(form(X[held]), y[held]))
        expected = log_loss(y[held], model.predict_proba(X[held]), labels=model.classes_)
        assert model.report_["path"][0]["valid_loss"] == pytest.approx(expected, rel=1e-5)


def test_not_converging_is_a_warning(rows):
    with pytest.warns(ConvergenceWarning, match="raise `max_passes`"):
        model = gpucd.Regressor(max_passes=1).fit(*rows)
    assert model.gap_ > 1e-4
    assert model.n_iter_ == 1


@pytest.mark.parametrize("asks", [{"summary": True}, {"reg_lambda": 0}])
def test_the_summary_has_the_errors_of_least_squares(rows, asks):
    X, y = rows
    design = np.column_stack([np.ones(len(X)), X])
    estimates, squares = np.linalg.lstsq(design, y, rcond=None)[:2]
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (len(X) - 6))
    model = gpucd.Regressor(**asks).fit(X, y)
    assert model.get_params()["summary"] == asks.get("summary")
    summary = model.summary()
    assert_allclose([row["estimate"] for row in summary["coefficients"]], estimates, atol=1e-6)
    assert_allclose([row["std_error"] for row in summary["coefficients"]], errors, rtol=1e-5)
    assert "std_error" in str(pickle.loads(pickle.dumps(model)).summary())


def test_a_summary_never_describes_another_fit(rows):
    X, y = rows
    penalised = gpucd.Regressor(alpha=0.1).fit(X, y)
    assert [row["estimate"] for row in penalised.summary()["coefficients"][1:]] == penalised.coef_.tolist()
    assert "a penalty biases" in str(penalised.summary())
    model = gpucd.Regressor(reg_lambda=0).fit(X, y)
    X[:, 0] *= 2
    with pytest.raises(ValueError, match="the rows have changed"):
        model.summary()
