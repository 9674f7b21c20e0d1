"""A classifier's y as the library takes it, and the way back to y's own values."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from ._data import Data, c_strings, on_host
from ._library import lib
from ._pandas import is_pandas, to_column

# As a table's reader spells them.
TRUTHS = ["false", "true"]


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _of_column(column: Any) -> Any:
    """Strings stay Arrow's, and numbers become NumPy's."""
    column = pa.chunked_array([column] if isinstance(column, pa.Array) else column)
    if _is_text(column.type):
        return column
    if column.null_count:
        raise ValueError(f"the labels: row {column.is_null().index(True).as_py() + 1}: it is missing")
    numbers = column.to_numpy()
    if numbers.dtype.kind not in "biuf":
        raise ValueError(f"Unknown label type: classes are numbers or strings, not {column.type}")
    return numbers


def _readable(y: Any) -> Any:
    """A sparse matrix, an array of NumPy's numbers or strings, or a column of Arrow's strings."""
    if sparse.issparse(y):
        return y
    if is_pandas(y, "Series", "Index"):
        if not isinstance(y.dtype, np.dtype):
            return _of_column(to_column(y))
    elif isinstance(y, pa.Array | pa.ChunkedArray) or (
        hasattr(type(y), "__arrow_c_stream__") and len(getattr(y, "shape", ())) == 1
    ):
        return _of_column(y)
    is_list = isinstance(y, list | tuple)
    array = np.asarray(y, object if is_list and y and isinstance(y[0], str) else None)
    if array.dtype.kind == "U" and is_list:
        array = np.asarray(y, object)  # NumPy has made strings of any NaN and numbers among them.
    if array.ndim == 0:
        raise ValueError("y must have a label for each row")
    if array.ndim == 2 and array.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected, and is taken as one"
        warnings.warn(message, DataConversionWarning, stacklevel=6)
        array = array[:, 0]
    if array.ndim > 1 or array.dtype.kind in "biufU":
        return array
    try:
        return _of_column(pa.array(array, from_pandas=True))
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"Unknown label type: classes are all numbers or all strings ({error})") from None


def _set_lists(data: Data, matrix: Any) -> None:
    rows = sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if (rows.data != 1).any():
        raise ValueError("a matrix of labels may hold only 0 and 1")
    data.set_label_lists(rows.indptr, rows.indices)


class Labels:
    """`width` is that of a matrix of 0 and 1, or else 0. `dtype` is the one for `classes_`. `classes` are all
    that there will be, if these rows may lack some."""

    def __init__(self, y: Any, classes: Any = None) -> None:
        self.values = _readable(on_host(y))
        is_column = isinstance(self.values, pa.ChunkedArray)
        self.width: int = 0 if is_column or self.values.ndim == 1 else self.values.shape[1]
        self.dtype = np.dtype(object) if is_column else self.values.dtype
        self.are_strings = not self.width and self.dtype.kind in "OU"
        if self.dtype.kind == "U":
            self.dtype = np.dtype(str)
        self.classes = None if classes is None or self.width else np.asarray(on_host(classes))

    def give_to(self, data: Data, truths_have_names: bool) -> None:
        if sparse.issparse(self.values):
            _set_lists(data, self.values)
        elif self.are_strings:
            data.set_label_strings(self.values)
        else:
            data.set_labels(self.values)
        listed = np.empty(0) if self.classes is None else self.classes
        names = TRUTHS if truths_have_names and self.dtype.kind == "b" and not self.width else []
        if self.are_strings:
            names = list(dict.fromkeys(map(str, listed)))
            listed = np.arange(len(names))
        data.context.call(lib.gpucd_data_set_class_names, data, c_strings(names), len(names))
        listed = data.borrow(listed)
        data.context.call(lib.gpucd_data_set_classes, data, listed.ctypes.data, len(listed))
