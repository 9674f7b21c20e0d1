"""The scikit-learn estimators."""

import ctypes
import inspect
import math
import os
import re
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ._data import Data, on_host
from ._labels import TRUTHS, Labels
from ._library import UNCONVERGED, Context, Handle, lib, python_text
from ._model import Model, Weights, copy_of
from ._options import PARAMETERS, document_parameters, make_options
from ._summary import Summary, estimates_alone

Self = TypeVar("Self", bound="Estimator")
Values = dict[str, Any]

# These say how any file is written, where other options of the input are about the training rows.
_OF_READING = ("separator", "decimal", "date_format", "quote", "encoding", "padding_key", "bad_rows")
_OF_MACHINE = tuple(name for name, option in PARAMETERS.items() if option.heading == "Every command")
_WITHOUT_PROBABILITIES = ("hinge", "squared_hinge")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")


def _call(context: Context, function: Callable[..., int], values: Values, *arguments: object) -> None:
    context.run(function, make_options(context, values), *arguments)
    for text in context.warnings:
        unconverged = context.status == UNCONVERGED and "converge" in text
        warnings.warn(text, ConvergenceWarning if unconverged else UserWarning, stacklevel=4)


def _folds_of(splits: list[tuple[Any, Any]]) -> NDArray[np.int64]:
    rows = sum(len(test) for _, test in splits)
    folds = np.full(rows, -1)
    for fold, (train, test) in enumerate(splits):
        if np.array_equal(np.sort(np.concatenate([train, test])), np.arange(rows)):
            folds[test] = fold
    if (folds < 0).any():
        raise ValueError("`cv` must hold out each row once, and train on all the others, as KFold does")
    return folds


def _check_leak(X: Any, y: Any, names: list[str], report: Values) -> None:
    name = getattr(y, "name", None)
    is_feature = any(column["name"] == name and column["features"] for column in report.get("columns", ()))
    if is_feature and name in names and hasattr(X, "shape") and np.array_equal(X[name], y):
        raise ValueError(f"the column {name!r} of X is y itself: drop it, or give target={name!r} and no y")


def _are_swapped_numbers(names: list[str], positive_label: object) -> bool:
    """`positive_label` puts two numbers out of order by making them names."""
    if len(names) != 2 or not all(map(_WHOLE_NUMBER.fullmatch, names)):
        return False
    return int(names[0]) > int(names[1]) and (positive_label is not None or names[0] > names[1])


def _summary_of(context: Context) -> Summary:
    return Summary(context.report(), python_text(b"".join(context.output)))


class _MethodAndParameter:
    """Reads as the method. What is assigned to it is the parameter of the same name, in `vars`."""

    def __init__(self, method: Callable[[Any], Summary]) -> None:
        self.method = method

    def __get__(self, instance: object, owner: type) -> Callable[[], Summary]:
        bound: Callable[[], Summary] = self.method.__get__(instance, owner)
        return bound

    def __set__(self, instance: object, value: object) -> None:
        vars(instance)[self.method.__name__] = value


class Estimator(BaseEstimator):  # type: ignore[misc]
    """What both estimators share."""

    n_features_in_: int
    feature_names_in_: NDArray[Any]

    def __init__(self, **parameters: object) -> None:
        for name in parameters.keys() - PARAMETERS.keys():
            raise TypeError(f"{type(self).__name__} has no parameter {name!r}")
        self.__dict__.update(dict.fromkeys(PARAMETERS), **parameters)

    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in PARAMETERS]
    )

    def get_params(self, deep: bool = True) -> Values:
        return {name: vars(self)[name] for name in self._get_param_names()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __getstate__(self) -> Values:
        return {name: value for name, value in super().__getstate__().items() if name != "_training"}

    def _values(self, command: str) -> Values:
        return {
            name: value
            for name, option in PARAMETERS.items()
            if (value := vars(self).get(name)) is not None and command in option.commands
        }

    def _give_labels(self, data: Data, y: Any, values: Values, start: Model | None, classes: Any) -> Any:
        """Adds to `values` what follows from y, and returns what `_take_outputs` needs to know of it."""
        raise NotImplementedError

    def _take_outputs(self, model: Model, of_labels: Any) -> None:
        raise NotImplementedError

    def _check_width(self, data: Data, width: int | None) -> None:
        if data.names is None and None not in (data.width, width) and data.width != width:
            name = type(self).__name__
            raise ValueError(
                f"X has {data.width} features, but {name} is expecting {width} features as input"
            )

    def _data_for_model(self, context: Context, X: Any) -> Data:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        data = Data(context, X, not self._model.is_of_table, None if names is None else names.tolist())
        self._check_width(data, getattr(self, "n_features_in_", None))
        if data.width is not None and not self._model.is_of_table and data.width < self._model.least_width:
            key = self._model.least_width - 1
            raise ValueError(
                f"X has {data.width} columns, whose keys count from 0, but the model has key {key}"
            )
        return data

    def _label_rows(
        self, data: Data, y: Any, values: Values, start: Model | None = None, classes: Any = None
    ) -> Any:
        if y is None and data.width is not None and data.names is None and "labels" not in values:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return self._give_labels(data, y, values, start, classes)

    def _adopt(self, model: Model, report: Values, data: Data | None, of_labels: Any) -> None:
        """`data` is None if the estimator's columns and classes stay as they are."""
        if data is not None:
            self._take_outputs(model, of_labels)
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            if data.width is not None:
                self.n_features_in_ = data.width
            if data.names is not None:
                self.feature_names_in_ = np.array(data.names, object)
        self._model = model
        self._summary: Summary | None = None
        self.__dict__.pop("_training", None)
        self.report_ = report
        self.gap_: float = math.nan if report.get("gap") is None else report["gap"]
        self.n_iter_: int = report.get("passes", 1 if report else 0)

    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offsets: Any = None,
        folds: Any = None,
        valid: tuple[Any, ...] | None = None,
    ) -> Self:
        """Does what `gpucd train` does.

        X is an array on the host or a GPU, a SciPy matrix, a frame, a path or a list of paths. y is left out
        if X holds the labels. `valid` is (X, y), (X, y, sample_weight) or (X, y, sample_weight, offsets).
        """
        context, model, values = Context(), Model(), self._values("train")
        data, held_out = Data(context, X), None
        of_labels = self._label_rows(data, y, values)
        if not isinstance(cv := values.get("cv", ""), str) and (hasattr(cv, "split") or np.iterable(cv)):
            if folds is not None:
                raise ValueError("`folds` does not go with a `cv` that has splits of its own")
            folds = _folds_of(list(check_cv(values.pop("cv")).split(X, y)))
        for name, numbers in (("weights", sample_weight), ("offsets", offsets), ("folds", folds)):
            data.set(name, numbers)
        if valid is not None:
            if not isinstance(valid, tuple) or not 2 <= len(valid) <= 4:
                raise ValueError("valid must be a tuple: X, y, and then any weights and offsets")
            is_matrix = data.width is not None and data.names is None
            held_out = Data(context, valid[0], is_matrix, data.names)
            self._check_width(held_out, data.width)
            self._label_rows(held_out, valid[1], values)
            for name, numbers in zip(("weights", "offsets"), valid[2:], strict=False):
                held_out.set(name, numbers)
        _call(context, lib.gpucd_train, values, data, held_out, None, model.place)
        report = context.report()
        _check_leak(X, y, data.names or [], report)
        self._adopt(model, report, data, of_labels)
        if "coefficients" in self.report_:
            self._summary = _summary_of(context)
        elif self.report_["outputs"] == 1 and not self._is_penalised and "class_weight" not in values:
            self._training = (values, data, held_out)
        return self

    def _update(self, X: Any, y: Any, sample_weight: Any, offsets: Any, classes: Any = None) -> None:
        start = self._model if self.__sklearn_is_fitted__() else None
        context, model, values = Context(), Model(), self._values("update") | {"create": True}
        if start is None:
            # The library refuses these, rather than have another problem solved than the one that was posed.
            given = self._values("train").items()
            values |= {name: value for name, value in given if PARAMETERS[name].heading != "Solving"}
        data = Data(context, X) if start is None else self._data_for_model(context, X)
        of_labels = self._label_rows(data, y, values, start, classes)
        data.set("weights", sample_weight)
        data.set("offsets", offsets)
        _call(context, lib.gpucd_update, values, data, None, start, model.place)
        self._adopt(model, context.report(), data if start is None else None, of_labels)

    def _scoring_values(self, command: str) -> Values:
        values = self._values(command)
        return {name: values[name] for name in (*_OF_READING, *_OF_MACHINE) if name in values}

    def _predict(self, X: Any, kind: str, offsets: Any) -> NDArray[np.float64]:
        context, values = Context(), self._scoring_values("predict") | {"type": kind}
        if kind == "label":
            values.pop("bad_rows", None)  # No class stands for a row that was skipped.
        data = self._data_for_model(context, X)
        data.set("offsets", offsets)
        answers, shape = Handle(lib.gpucd_free), (ctypes.c_size_t * 2)()
        _call(context, lib.gpucd_predict, values, self._model, data, answers.place, shape)
        return copy_of(answers._as_parameter_.value, shape[0] * shape[1]).reshape(*shape)

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None, *, offsets: Any = None) -> Values:
        """The metrics that `gpucd eval --json` prints."""
        context = Context()
        data = self._data_for_model(context, X)
        self._label_rows(data, y, {}, self._model)
        data.set("weights", sample_weight)
        data.set("offsets", offsets)
        _call(context, lib.gpucd_evaluate, self._scoring_values("eval"), self._model, data)
        return context.report()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file that the command reads, and replaces any old one whole."""
        check_is_fitted(self)
        self._model.save(path)

    @_MethodAndParameter
    def summary(self) -> Summary:
        """The coefficient table. It has standard errors if the fit had no penalty."""
        check_is_fitted(self)
        if self._summary is None and "_training" in vars(self):
            context, (values, data, held_out) = Context(), self._training
            of_eval = {
                name: values[name] for name in self._values("eval") if name in values and name != "plot"
            }
            context.run(lib.gpucd_evaluate, make_options(context, of_eval), self._model, data)
            if not math.isclose(context.report()["mean_loss"], self.report_["objective"], abs_tol=1e-9):
                raise ValueError("the rows have changed since the fit; fit again, with summary=True")
            context, refitted = Context(), Model()
            _call(context, lib.gpucd_train, values | {"summary": True}, data, held_out, None, refitted.place)
            self._summary = _summary_of(context)
            del self._training
        if self._summary is not None:
            return self._summary
        why = "a penalty biases the estimates" if self._is_penalised else "the training rows are not at hand"
        return estimates_alone(self._weights(), f"{why}; fit with summary=True and no penalty")

    @property
    def _is_penalised(self) -> bool:
        facts = self.report_ or self._model.facts
        return bool(facts.get("alpha") or facts.get("lambda"))

    def _weights(self) -> Weights:
        check_is_fitted(self)
        return self._model.weights(
            getattr(self, "n_features_in_", None), getattr(self, "feature_names_in_", ())
        )

    @property
    def coef_names_(self) -> NDArray[Any]:
        """For each column of `coef_`, the name of a table's feature, or else the key."""
        return self._weights().names


def _has_probabilities(estimator: "Classifier") -> bool:
    loss = estimator._model.facts["loss"] if estimator.__sklearn_is_fitted__() else vars(estimator)["loss"]
    return loss not in _WITHOUT_PROBABILITIES


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A linear classifier. Its loss is logistic for two classes and softmax for more, unless one is given."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _give_labels(
        self, data: Data, y: Any, values: Values, start: Model | None, classes: Any
    ) -> Labels | None:
        if y is None:
            if classes is not None:
                raise ValueError("`classes` goes with y, and not with labels that X holds")
            data.context.call(lib.gpucd_data_set_classes, data, None, 0)
            return None
        labels = Labels(y, None if start else classes)
        labels.give_to(data, start is not None and bool(start.class_names))
        if labels.width:
            values["multi_label"] = True
        elif isinstance(weights := values.get("class_weight"), dict) and labels.dtype.kind == "b":
            values["class_weight"] = {int(label): weight for label, weight in weights.items()}
        return labels

    def _take_outputs(self, model: Model, labels: Labels | None) -> None:
        classes: NDArray[Any] = np.array(model.class_names, object) if model.class_names else model.classes
        if sorted(model.class_names) == TRUTHS and not (labels and labels.are_strings):
            classes = classes == "true"
        elif not labels and _are_swapped_numbers(model.class_names, vars(self)["positive_label"]):
            classes = classes.astype(np.int64)
        elif labels and not labels.width:
            classes = classes.astype(labels.dtype)
        elif not model.class_names and (classes == np.round(classes)).all() and abs(classes).max() <= 2**53:
            classes = classes.astype(np.int64)
        if labels and labels.classes is not None and len(classes) > max(len(set(labels.classes)), 2):
            raise ValueError("y has a label that is not among `classes`")
        # A label that no row has is not in the model, but keeps its column.
        self._columns = classes if labels and labels.width > len(classes) else None
        self.classes_ = np.arange(labels.width) if labels and labels.width else classes

    def _by_class(self, outputs: NDArray[np.float64], absent: float) -> NDArray[np.float64]:
        if self._columns is None:
            return outputs
        spread = np.full((len(outputs), len(self.classes_)), absent, float)
        spread[:, self._columns] = outputs
        return spread

    @property
    def _is_multi_label(self) -> bool:
        return self._model.facts.get("scheme") == "multi_label"

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None, *, offsets: Any = None
    ) -> "Classifier":
        """Does what `gpucd update` does. A first call needs `classes` if its rows lack some of them."""
        is_fitted = self.__sklearn_is_fitted__()
        if classes is not None and is_fitted and set(np.asarray(on_host(classes))) != set(self.classes_):
            raise ValueError(f"`classes` is not the same as the model's, which are {self.classes_}")
        self._update(X, y, sample_weight, offsets, classes)
        return self

    def predict(self, X: Any, *, offsets: Any = None) -> NDArray[Any]:
        """Each row's class or, with several labels a row, a 0 or 1 for each class."""
        labels = self._predict(X, "label", offsets)
        if self._is_multi_label:
            return self._by_class(labels, 0).astype(np.int64)
        return self.classes_[np.searchsorted(self._model.classes, labels[:, 0])]

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, *, offsets: Any = None) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        responses = self._predict(X, "response", offsets)
        if responses.shape[1] == 1 and not self._is_multi_label:
            return np.hstack([1 - responses, responses])
        return self._by_class(responses, 0)

    def decision_function(self, X: Any, *, offsets: Any = None) -> NDArray[np.float64]:
        """The margins: a column for each class, or of two classes, the second's alone."""
        margins = self._predict(X, "margin", offsets)
        if self._is_multi_label or margins.shape[1] > 2:
            return self._by_class(margins, -math.inf)
        return margins[:, 0] if margins.shape[1] == 1 else margins[:, 1] - margins[:, 0]

    @property
    def coef_(self) -> NDArray[np.float64]:
        """The weights, as [output, feature]. A table's are for its raw cells."""
        return self._by_class(self._weights().coefficients.T, 0).T

    @property
    def intercept_(self) -> NDArray[np.float64]:
        bias = self._weights().bias
        return self._by_class(bias[np.newaxis], -math.inf).ravel()


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """A linear or generalised linear model. Its loss is squared, unless one is given."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _give_labels(self, data: Data, y: Any, values: Values, start: Model | None, classes: Any) -> None:
        if start is None and "init" not in values:
            values.setdefault("loss", "squared")
        if y is not None:
            data.set_labels(y)

    def _take_outputs(self, model: Model, of_labels: None) -> None:
        if len(model.classes):
            raise ValueError(f"the {model.facts['loss']} loss is for classes, and so for a Classifier")

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, offsets: Any = None
    ) -> "Regressor":
        """Does what `gpucd update` does."""
        self._update(X, y, sample_weight, offsets)
        return self

    def predict(self, X: Any, *, offsets: Any = None) -> NDArray[np.float64]:
        """Each row's mean or value, in a column for each target if there are several."""
        responses = self._predict(X, "response", offsets)
        return responses[:, 0] if responses.shape[1] == 1 else responses

    @property
    def coef_(self) -> NDArray[np.float64]:
        """The weights, as [feature] or [target, feature]. A table's are for its raw cells."""
        weights = self._weights().coefficients
        return weights[0] if len(weights) == 1 else weights

    @property
    def intercept_(self) -> float | NDArray[np.float64]:
        bias = self._weights().bias
        return float(bias[0]) if len(bias) == 1 else bias


for _class in (Classifier, Regressor):
    _class.__doc__ = f"""{_class.__doc__}

Each parameter is an option of `gpucd train`. None leaves it to the default.

{document_parameters()}"""


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Reads a model of gpucd, XGBoost's gblinear or LIBLINEAR, as a fitted estimator."""
    model = Model.load(path)
    estimator = (Classifier if len(model.classes) else Regressor)(loss=model.facts["loss"])
    estimator._take_outputs(model, None)
    estimator._adopt(model, {}, None, None)
    if "matrix_columns" in model.facts:
        estimator.n_features_in_ = model.facts["matrix_columns"]
    return estimator
