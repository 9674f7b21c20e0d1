"""pandas' columns as Arrow's. pyarrow's own way looks at every cell, which the usual types do not need."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def is_pandas(value: object, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def _bits(truths: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(truths, bitorder="little"))


def _of_categories(categorical: Any) -> Any:
    codes = np.ascontiguousarray(categorical.codes)
    levels = to_column(categorical.categories)
    levels = levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels
    kind = pa.dictionary(pa.from_numpy_dtype(codes.dtype), levels.type)
    return pa.DictionaryArray.from_buffers(kind, len(codes), [_bits(codes >= 0), pa.py_buffer(codes)], levels)


def to_column(values: Any) -> Any:
    """Of a series, an index or the array within one. What Arrow has no plain type for, such as intervals or a
    mix of numbers and strings, becomes the text that a CSV file of it would have. The library takes NaN for a
    missing cell."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "b":
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, _bits(np.asarray(values))])
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.isnative and dtype.itemsize <= 8:
        return pa.array(np.asarray(values))
    if dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if is_pandas(dtype, "CategoricalDtype"):
        return _of_categories(getattr(values, "array", values))
    if is_pandas(dtype, "SparseDtype"):
        return to_column(np.asarray(values))
    try:
        column = pa.array(values, from_pandas=True)
        if not isinstance(column.type, pa.ExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    is_missing = np.asarray(sys.modules["pandas"].isna(values))
    return pa.array([str(value) for value in values], pa.large_string(), is_missing)


def to_table(frame: Any) -> Any:
    """The index is left out."""
    # The public way makes a series of each column, which takes longer than all the rest.
    arrays = getattr(frame, "_iter_column_arrays", lambda: (values for _, values in frame.items()))
    return pa.table(list(map(to_column, arrays())), list(map(str, frame.columns.tolist())))
