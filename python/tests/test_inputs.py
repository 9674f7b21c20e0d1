"""Every container gives the same model, and the command shares it."""

import io
import json
import re
import tracemalloc
from pathlib import Path

import gpucd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
from gpucd import _data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

FORMS = {
    "by column": np.asfortranarray,
    "every other column": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1, ::-1].astype("f2")[::-1, ::-1],
    "big-endian": lambda X: X.astype(">f4"),
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_matrix,
    "csc": lambda X: sparse.csc_array(X.astype("i1")),
    "coo": sparse.coo_array,
    **{code: lambda X, code=code: X.astype(code) for code in ("f2", "f4", "i1", "u2", "i4", "u8", "g", "O")},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_matrix_has_ridges_closed_form(rows, form):
    X, y = rows
    centred = X - X.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + np.eye(5), centred.T @ y)
    model = gpucd.Regressor().fit(FORMS[form](X), y)
    assert_allclose(model.coef_, weights, atol=1e-6)
    assert_allclose(model.predict(FORMS[form](X)), centred @ weights + y.mean(), atol=1e-5)


@pytest.mark.parametrize("form", ["f4", "by column", "every other column", "csr", "csc"])
def test_matrices_are_not_copied(rows, form):
    X, y = FORMS[form](np.tile(rows[0], 200)), rows[1]
    tracemalloc.start()
    gpucd.Regressor(passes=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000


@pytest.mark.parametrize(
    "make",
    [np.asarray, lambda y: y.astype("u1"), lambda y: y.astype(str), lambda y: pd.Series(y.astype(str))],
)
def test_frames_and_labels_are_not_copied(make):
    numbers = np.arange(100_000.0)
    X, y = pd.DataFrame({"a": numbers % 5, "b": numbers % 7}), make(np.arange(len(numbers)) % 2)
    pool, proxy = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    pa.set_memory_pool(proxy)
    tracemalloc.start()
    gpucd.Classifier(passes=1).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pa.set_memory_pool(pool)
    assert peak + proxy.max_memory() < 100_000


def test_every_type_of_pandas_reads_as_its_csv_does(rows):
    X, y = rows
    gaps = np.arange(len(y)) % 7 == 0
    frame = pd.DataFrame(
        {
            "float": np.where(gaps, np.nan, X[:, 0]),
            "truth": X[:, 1] > 1,
            "nullable": pd.Series(X[:, 2], dtype="Int16").mask(gaps),
            "maybe": pd.Series(X[:, 3] > 0, dtype="boolean").mask(np.roll(gaps, 1)),
            "category": pd.Categorical.from_codes(X[:, 4].astype(int) - 1, ["c", "a", "b"]),
            "interval": pd.cut(X[:, 0] + X[:, 1], [0, 2, 4, 6]),
            "quarter": pd.PeriodIndex.from_ordinals(X[:, 1].astype(int), freq="Q"),
            "mixed": [[1, "x", None, 2.5][int(k)] for k in X[:, 2]],
            "sparse": pd.arrays.SparseArray(X[:, 3], fill_value=0),
            "date": pd.Series(pd.to_datetime(np.arange(len(y)), unit="D")).mask(gaps),
        }
    )[1::2]
    frame.assign(y=y[1::2]).to_csv("frame.csv", index=False)
    ours, of_csv = gpucd.Regressor().fit(frame, y[1::2]), gpucd.Regressor(target="y").fit("frame.csv")
    assert sorted(ours.coef_names_) == sorted(of_csv.coef_names_)
    assert_allclose(ours.predict(frame), of_csv.predict("frame.csv"), atol=1e-6)


def test_a_frames_categories_of_numbers_are_levels():
    frame, y = pd.DataFrame({"zone": pd.Categorical([1, 2, 3] * 2)}), [1, 9, 2] * 2
    for X in frame, pa.table(frame):
        assert_allclose(gpucd.Regressor(reg_lambda=0).fit(X, y).predict(X), y, atol=1e-5)
    pa.feather.write_feather(frame.assign(y=y), "frame.arrow")
    with pytest.warns(UserWarning, match="'zone' is taken for a number"):
        assert gpucd.Regressor(target="y").fit("frame.arrow").coef_names_.tolist() == ["zone"]


def test_an_infinity_in_a_frame_is_refused():
    with pytest.raises(ValueError, match=r'column 1 \(x\): "inf" is not a number'):
        gpucd.Regressor().fit(pd.DataFrame({"x": [1, 2, np.inf]}), [1, 2, 3])


def scores_of(text):
    return pd.read_csv(io.StringIO(text))["prediction"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_frames_model_serves_the_command(frames, command, make):
    train, test = frames
    X = make(train.drop(columns=["id", "clicked"]))
    model = gpucd.Classifier(alpha=1e-3, cross=["device:position"]).fit(X, train["clicked"])
    model.save("frame.model")
    printed = scores_of(command("predict data/test.csv -m frame.model"))
    assert_allclose(model.predict_proba(make(test))[:, 1], printed, rtol=1e-8)
    assert_array_equal(model.predict(make(test)), np.where(printed > 0.5, "yes", "no"))
    metrics = json.loads(command("eval data/test.csv -m frame.model --target clicked --json"))
    assert metrics["mean_loss"] == model.evaluate(test, test["clicked"])["mean_loss"]
    command("update data/test.csv -m frame.model --target clicked")
    model.partial_fit(test, test["clicked"])
    assert_allclose(gpucd.load("frame.model").predict_proba(train), model.predict_proba(train), atol=1e-12)


def test_the_commands_model_serves_a_frame(frames, command):
    command("train data/train.csv --target clicked --ignore id --spline relevance")
    model, test = gpucd.load("gpucd.model"), frames[1]
    assert model.classes_.tolist() == ["no", "yes"]
    printed = scores_of(command("predict data/test.csv"))
    assert_allclose(model.predict_proba(test[test.columns[::-1]])[:, 1], printed, rtol=1e-8)
    dumped = dict(line.split("\t") for line in command("dump").splitlines())
    weights = dict(zip(model.coef_names_, model.coef_[0], strict=True))
    assert weights["device=phone"] == pytest.approx(float(dumped["device=phone"]))
    assert model.intercept_ == pytest.approx(float(dumped["bias"]))
    gpucd.Classifier(target="clicked", ignore=["id"], spline="relevance").fit(Path("data/train.csv")).save(
        "twin"
    )
    assert Path("twin").read_bytes() == Path("gpucd.model").read_bytes()


def test_a_positive_label_keeps_its_type_and_references_are_a_dict(frames):
    train, test = (frame.assign(clicked=1 * (frame["clicked"] == "yes")) for frame in frames)
    shared = {"target": "clicked", "features": ["device", "position"]}
    usual = gpucd.Classifier(**shared, reg_lambda=0).fit(train)
    references = {"device": "tv", "position": "top"}
    swapped = gpucd.Classifier(**shared, reg_lambda=0, positive_label=0, reference=references).fit(train)
    assert swapped.classes_.tolist() == [1, 0]
    assert not {"device=tv", "position=top"} & set(swapped.coef_names_)
    assert_array_equal(swapped.predict(test), usual.predict(test))
    assert_allclose(swapped.predict_proba(test)[:, ::-1], usual.predict_proba(test), atol=1e-6)


@pytest.mark.parametrize("penalty", [None, 0])
@pytest.mark.parametrize("kind", [bool, int])
def test_truths_may_come_back_in_another_spelling(rows, kind, penalty):
    X, y = rows
    frame = pd.DataFrame({"x": X[:, 0], "flag": (X[:, 1] > 1).astype(kind)})
    model = gpucd.Regressor(categorical="flag", cross="flag:x", reg_lambda=penalty).fit(frame, y)
    expected = model.predict(frame)
    assert model.score(frame, y) > 0.5
    for pair in [(False, True), (0, 1), (0.0, 1.0), ("FALSE", "TRUE")] + [("f", "t")] * (kind is bool):
        later = frame.assign(flag=np.array(pair)[frame["flag"].astype(int)])
        later.to_csv("later.csv", index=False)
        assert_array_equal(model.predict(later), expected)
        assert_array_equal(model.predict("later.csv"), expected)


def test_an_index_is_no_feature_and_a_table_is_on_its_raw_scale(rows):
    X, y = 100 * rows[0] + 1000, rows[1]
    frame = pd.DataFrame(X, pd.Index(y, name="leak"), list("edcba"))
    model = gpucd.Regressor().fit(frame, y)
    assert model.feature_names_in_.tolist() == list("edcba")
    margins = frame[model.coef_names_] @ model.coef_ + model.intercept_
    assert_allclose(model.predict(frame), margins, atol=1e-5)
    assert_allclose(X @ model.coef_ + model.intercept_, margins)
    assert_array_equal(model.predict(X), model.predict(frame))


@pytest.mark.parametrize(
    "make",
    [
        lambda up: up,
        lambda up: up.astype("u1") * 200,
        lambda up: np.where(up, 3.0, -1.0),
        lambda up: np.where(up, "über", "true"),
        lambda up: pd.Series(np.where(up, "10", "9")),
        lambda up: pd.Series(pd.Categorical(np.where(up, "b", "a"), ["z", "b", "a"])),
        lambda up: pd.Series(up, dtype="boolean"),
        lambda up: pl.Series(np.where(up, "b", "a")),
        lambda up: pa.array(np.where(up, "b", "a")),
        lambda up: np.where(up, 2, 1).astype(object),
        lambda up: np.where(up, "a ", "a").astype(">U5").repeat(2)[::2],
        lambda up: pd.Series(pd.Categorical(np.where(up, 7, 3))),
        lambda up: pl.Series(np.where(up, "more than twelve bytes", "a"), dtype=pl.Categorical),
        lambda up: pa.chunked_array(
            [pa.array(["z", *np.where(up[:9], "b", "a")])[1:], np.where(up[9:], "b", "a")]
        ),
        lambda up: pa.chunked_array(
            [pa.array(np.where(part, "b", "a")).dictionary_encode() for part in np.split(up, 100)]
        ),
    ],
)
def test_predictions_are_the_labels_own_values(rows, make):
    X, up = rows[0], rows[1] > 0
    expected = np.asarray(make(gpucd.Classifier().fit(X, up.astype(int)).predict(X) == 1)).tolist()
    predicted = gpucd.Classifier().fit(X, make(up)).predict(X).tolist()
    assert predicted == expected
    assert type(predicted[0]) is type(expected[0])


def test_a_files_numbers_are_classes_and_its_keys_may_be_hashes():
    Path("rows.svm").write_text(f"0 1:1\n1 2:1\n2 {2**64 - 1}:1\n")
    model = gpucd.Classifier().fit(["rows.svm", "rows.svm"])
    assert model.predict("rows.svm").tolist() == [0, 1, 2]
    assert model.coef_names_.tolist() == [1, 2, 2**64 - 1]
    assert model.coef_.argmax(axis=0).tolist() == [0, 1, 2]
    assert gpucd.Regressor().fit("rows.svm").report_["loss"] == "squared"


def test_a_loaded_model_knows_its_matrix_width(tmp_path):
    X = np.array([[1.0, 2, 0], [4, 5, 0]])
    gpucd.Regressor().fit(X, [1, 2]).save(tmp_path / "model")
    loaded = gpucd.load(tmp_path / "model")
    assert loaded.n_features_in_ == 3 and loaded.coef_.shape == (3,)
    with pytest.raises(ValueError, match="X has 4 features"):
        loaded.predict(np.ones((2, 4)))


def test_another_tools_model_loads(source):
    files = source / "tests/io/files"
    margins = gpucd.load(files / "logistic.json").decision_function(files / "rows.svm")
    assert_allclose(margins, np.loadtxt(files / "logistic.json.margins"), atol=1e-5)


class NotOnAGpu:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__

    def get(self):
        return self.array


@pytest.mark.parametrize("form", ["f4", "f2", "u8", "by column", "every other column", "backwards"])
def test_a_gpu_arrays_layout_is_read_with_the_host_in_the_gpus_place(rows, form, monkeypatch):
    monkeypatch.setattr(_data, "ON_GPU", _data.ON_HOST)
    X, y = rows
    model = gpucd.Regressor().fit(NotOnAGpu(FORMS[form](X)), NotOnAGpu(y))
    assert_array_equal(model.predict(NotOnAGpu(FORMS[form](X))), gpucd.Regressor().fit(X, y).predict(X))


def with_cell(X, value):
    X = X.copy()
    X[7, 2] = value
    return X


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        (lambda X, y: gpucd.Regressor().fit(with_cell(X, np.nan), y), "row 8: the value in column 2 is NaN"),
        (
            lambda X, y: gpucd.Regressor().fit(with_cell(X, np.inf)[:, ::2], y),
            "row 8: .* column 1 is infinite",
        ),
        (lambda X, y: gpucd.Regressor().fit(np.ma.masked_equal(with_cell(X, 9), 9), y), "row 8: .* is NaN"),
        (lambda X, y: gpucd.Regressor().fit(X, y[1:]), "there are 299 labels, but the matrix has 300 rows"),
        (lambda X, y: gpucd.Regressor().fit(X, y, -(y**2)), "negative"),
        (lambda X, y: gpucd.Regressor(reg_lambda=-1).fit(X, y), "`reg_lambda`"),
        (lambda X, y: gpucd.Regressor(loss="poisson").fit(X, y), "which the poisson loss rules out"),
        (lambda X, y: gpucd.Regressor(loss="logistic").fit(X, y > 0), "for a Classifier"),
        (lambda X, y: gpucd.Classifier(loss="squared").fit(X, y > 0), "is for a regression"),
        (lambda X, y: gpucd.Classifier().fit(X, ["a", "b", None] * 100), "row 3: it is missing"),
        (
            lambda X, y: gpucd.Classifier().fit(X, pd.Series(["a", None] * 150, dtype="category")),
            "row 2: it is missing",
        ),
        (lambda X, y: gpucd.Classifier().fit(X, np.array(["a", "b", ""] * 100)), "row 3: a label is empty"),
        (lambda X, y: gpucd.Classifier().fit(X, [0, 1, 0.5] * 100), "row 3: a class must be a whole number"),
        (lambda X, y: gpucd.Classifier().fit(X, sparse.csr_array(X)), "only 0 and 1"),
        (lambda X, y: gpucd.Classifier().fit(X, ["a", "b", np.nan] * 100), "row 3: it is missing"),
        (lambda X, y: gpucd.Regressor().fit(X, np.ma.masked_equal(y, y[4])), "row 5: the label is NaN"),
        (lambda X, y: gpucd.Regressor().fit(X, pd.to_timedelta(y, "D")), "is no number"),
        (lambda X, y: gpucd.Regressor().fit(pd.DataFrame({"y": y}), pd.Series(y, name="y")), "is y itself"),
        (lambda X, y: gpucd.Regressor(bounds={0: (0, 1)}).fit(X, y), "takes a path, not a dict"),
        (lambda X, y: gpucd.Regressor().fit(X, y, valid=(X[:, 1:], y)), "X has 4 features"),
        (lambda X, y: gpucd.Regressor().fit("data/train.svm").predict(X), "X has 5 columns"),
        (
            lambda X, y: gpucd.Classifier(positive_label=0).fit(pd.DataFrame(X), y > 0),
            "cannot be used together",
        ),
        (lambda X, y: gpucd.Classifier().fit(X, (y > 0) + 2**60), re.escape("2^53")),
        (lambda X, y: gpucd.Regressor(ignore="z").fit(pd.DataFrame(X), y), "no column is named so"),
        (lambda X, y: gpucd.Regressor().fit("nowhere.svm"), "nowhere.svm: .*No such file"),
        (lambda X, y: gpucd.Regressor().fit(NotOnAGpu(X), y), "GPU|CUDA|driver"),
        (lambda X, y: gpucd.load("data/names.tsv"), "this is not a model"),
    ],
)
def test_bad_input_has_the_librarys_sentence(rows, fit, words):
    with pytest.raises(ValueError, match=words):
        fit(*rows)


def test_the_manuals_examples_run(source):
    pages = [source / "README.md", *source.glob("docs/*.md")]
    blocks = [
        b for page in pages for b in re.findall(r"```python\n(import gpucd.*?)```", page.read_text(), re.S)
    ]
    assert len(blocks) > 2
    for block in blocks:
        exec(block, {})
