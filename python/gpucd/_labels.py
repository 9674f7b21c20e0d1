"""A classifier's y as the library takes it, and the way back to y's own values."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from ._data import Data, c_strings, on_host
from ._library import lib

# As a table's reader spells them.
TRUTHS = ["false", "true"]


def _is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _check_numbers(labels: NDArray[Any]) -> None:
    """The library itself names the row of one that is NaN or infinite."""
    if labels.dtype.kind == "f" and (np.floor(labels) < labels).any():
        raise ValueError("Unknown label type: y is continuous, and a Classifier needs classes")
    if labels.dtype.kind in "iu" and labels.size and max(int(labels.max()), -int(labels.min())) > 2**53:
        raise ValueError("classes that are numbers must lie within 2^53 of 0; give larger ones as strings")


def _encode(labels: Any) -> tuple[NDArray[Any], list[str]]:
    """Numbers, or else positions among names."""
    if labels.dtype.kind == "U" and labels.dtype.itemsize:
        # Comparing their bytes spares turning every row into UTF-8.
        cells = pa.py_buffer(np.ascontiguousarray(labels).view(np.uint8))
        coded = pa.Array.from_buffers(
            pa.binary(labels.itemsize), len(labels), [None, cells]
        ).dictionary_encode()
        return coded.indices.to_numpy(), np.frombuffer(
            b"".join(coded.dictionary.to_pylist()), labels.dtype
        ).tolist()
    if labels.dtype.kind not in "biuf":
        try:
            column = pa.array(labels, from_pandas=True)
        except pa.ArrowException as error:
            raise ValueError(
                f"Unknown label type: classes are all numbers or all strings ({error})"
            ) from None
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if column.null_count:
            raise ValueError(f"the labels: row {column.is_null().index(True).as_py() + 1}: it is missing")
        if _is_text(column.type):
            coded = column.dictionary_encode()
            return coded.indices.to_numpy(), coded.dictionary.to_pylist()
        labels = column.to_numpy(zero_copy_only=False)
        if labels.dtype.kind not in "biuf":
            raise ValueError(f"Unknown label type: classes are numbers or strings, not {column.type}")
    _check_numbers(labels)
    return labels, []


def _as_array(y: Any) -> Any:
    """pandas' strings stay as they are, which spares making an object of each."""
    if sparse.issparse(y) or (getattr(y, "ndim", 0) == 1 and getattr(y.dtype, "kind", "") == "O"):
        return y
    array = np.asarray(y)
    if array.ndim == 2 and array.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected, and is taken as one"
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        return array[:, 0]
    return array


class Labels:
    """`width` is that of a matrix of 0 and 1, or else 0. `dtype` is the one for `classes_`."""

    def __init__(self, y: Any) -> None:
        self.values = _as_array(on_host(y))
        self.names: list[str] = []
        self.width: int = self.values.shape[1] if self.values.ndim > 1 else 0
        self.dtype = self.values.dtype
        if self.values.ndim == 0:
            raise ValueError("y must have a label for each row")
        if not self.width:
            self.values, self.names = _encode(self.values)
            self.dtype = (
                np.dtype(str if self.dtype.kind == "U" else object) if self.names else self.values.dtype
            )

    def give_to(self, data: Data, truths_have_names: bool, classes: Any = None) -> None:
        """`classes` are all that there will be, if these rows may lack some."""
        if self.width:
            data.set_label_matrix(self.values.toarray() if sparse.issparse(self.values) else self.values)
            return
        names = TRUTHS if truths_have_names and self.dtype.kind == "b" else self.names
        listed = np.empty(0) if classes is None else np.asarray(on_host(classes))
        if self.names and classes is not None:
            names = list(dict.fromkeys([*names, *map(str, listed)]))
            listed = np.array([names.index(str(name)) for name in listed])
        if classes is not None and not np.isin(self.values, listed).all():
            raise ValueError("y has a label that is not among `classes`")
        data.set("labels", self.values)
        data.context.call(lib.gpucd_data_set_class_names, data, c_strings(names), len(names))
        listed = data.borrow(listed)
        data.context.call(lib.gpucd_data_set_classes, data, listed.ctypes.data, len(listed))
