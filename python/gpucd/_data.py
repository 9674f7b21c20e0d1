"""From Python's containers to the library's data, which borrows their memory wherever it can."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from ._library import Context, Handle, c_text, lib
from ._pandas import is_pandas, to_table

BY_ROW, BY_COLUMN = range(2)
ON_HOST, ON_GPU = range(2)

# In the order of gpucd_type. NumPy has no bfloat16, so PyTorch calls it two bytes of void.
_CODES = ("f4", "f8", "i4", "i8", "u8", "f2", "V2", "i1", "u1", "i2", "u2", "u4")
_TYPES = {np.dtype(code): number for number, code in enumerate(_CODES)}
_TYPES[np.dtype(bool)] = _TYPES[np.dtype("u1")]

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Stream:
    """An argument that points to an ArrowArrayStream."""

    def __init__(self, source: Any) -> None:
        self.capsule = source.__arrow_c_stream__()
        self._as_parameter_ = ctypes.c_void_p(_capsule_pointer(self.capsule, b"arrow_array_stream"))


def _detached(array: Any) -> Any:
    """PyTorch lends no memory of a tensor that has a gradient."""
    return array.detach() if hasattr(type(array), "detach") else array


def _unmasked(array: Any) -> Any:
    """What a mask hides is missing."""
    if not np.ma.is_masked(array):
        return array
    return array.astype(np.float64 if array.dtype.kind in "biuf" else object).filled(np.nan)


def on_host(values: Any) -> Any:
    """For what has only a number or so a row."""
    values = _unmasked(_detached(values))
    if not hasattr(values, "__cuda_array_interface__"):
        return values
    for name in ("cpu", "to_numpy", "copy_to_host", "get"):
        if hasattr(values, name):
            return getattr(values, name)()
    raise TypeError(f"a {type(values).__name__} of labels, weights, offsets or folds must be on the host")


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_frame(value: object) -> bool:
    """A series has a stream too, and a reader of batches has no shape."""
    return hasattr(type(value), "__arrow_c_stream__") and len(getattr(value, "shape", (None, None))) == 2


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    """The array itself, unless the library cannot read its type or layout."""
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if array.dtype.kind in "mM":
        raise ValueError(f"{array.dtype} is no number: divide by a unit, such as np.timedelta64(1, 'D')")
    if array.dtype not in _TYPES or array.dtype.kind == "V":
        return array.astype(np.float64)
    return array if array.flags.aligned else array.copy()


def c_strings(texts: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(texts))(*map(c_text, texts))


class Data(Handle):
    """Rows. `width` is None for files, and `names` is None but for a table in memory.

    A model that was fitted to a matrix takes a frame `as_matrix`. One that was fitted to a frame takes a
    matrix of as many columns as it has `known_names`."""

    def __init__(
        self, context: Context, X: Any, as_matrix: bool = False, known_names: Sequence[str] | None = None
    ) -> None:
        super().__init__(lib.gpucd_data_free)
        self.context = context
        self.width: int | None = None
        self.names: list[str] | None = None
        X = _detached(X)
        if _is_path(X) or (isinstance(X, list | tuple) and X and all(map(_is_path, X))):
            paths = [os.fsdecode(path) for path in ([X] if _is_path(X) else X)]
            context.call(lib.gpucd_data_from_paths, c_strings(paths), len(paths), self.place)
        elif sparse.issparse(X):
            self._take_sparse(X)
        elif _is_frame(X) and not as_matrix:
            self._take_table(X)
        elif not _is_frame(X) and hasattr(X, "__cuda_array_interface__"):
            self._take_gpu_array(X)
        else:
            self._take_array(X, known_names)

    def _take_table(self, frame: Any) -> None:
        reader = pa.RecordBatchReader.from_stream(to_table(frame) if is_pandas(frame, "DataFrame") else frame)
        self.names = reader.schema.names
        self.width = len(reader.schema)
        self.context.call(lib.gpucd_data_from_arrow, _Stream(reader), self.place)

    def _take_array(self, X: Any, names: Sequence[str] | None) -> None:
        array = check_array(
            _unmasked(X), dtype=None if names else "numeric", ensure_all_finite=False, input_name="X"
        )
        rows, self.width = array.shape
        if names and len(names) == self.width:
            self._take_table(
                pa.table([pa.array(column, from_pandas=True) for column in array.T], list(names))
            )
            return
        array = _readable(array)
        self.borrowed.append(array)
        rest = (_TYPES[array.dtype], array.ctypes.data, self.place)
        if array.flags.c_contiguous or array.flags.f_contiguous:
            order = BY_ROW if array.flags.c_contiguous else BY_COLUMN
            self.context.call(lib.gpucd_data_from_dense, order, rows, self.width, *rest)
        else:
            strides = [stride // array.itemsize for stride in array.strides]
            self.context.call(lib.gpucd_data_from_strided, ON_HOST, rows, self.width, *strides, *rest)

    def _take_gpu_array(self, X: Any) -> None:
        """The library waits for every stream, since version 2 of the interface does not name one."""
        interface = X.__cuda_array_interface__
        dtype = np.dtype(interface["typestr"])
        if len(interface["shape"]) != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {tuple(interface['shape'])}")
        if dtype not in _TYPES or (dtype.kind == "V" and "bfloat16" not in str(getattr(X, "dtype", ""))):
            raise ValueError(f"X must hold real numbers, not {getattr(X, 'dtype', dtype)}")
        rows, columns = interface["shape"]
        strides = interface.get("strides") or (columns * dtype.itemsize, dtype.itemsize)
        if interface.get("mask") is not None or any(stride % dtype.itemsize for stride in strides):
            raise ValueError("a GPU array cannot have a mask, or strides that split its cells")
        self.width = columns
        self.borrowed.append(X)
        layout = (rows, columns, *(stride // dtype.itemsize for stride in strides), _TYPES[dtype])
        self.context.run(lib.gpucd_data_from_strided, ON_GPU, *layout, interface["data"][0], self.place)

    def _take_sparse(self, X: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but its shape is {X.shape}")
        matrix = X if X.format in ("csr", "csc") else X.tocsr()
        index_type = np.promote_types(matrix.indptr.dtype, matrix.indices.dtype)
        indptr = np.ascontiguousarray(matrix.indptr, index_type)
        indices = np.ascontiguousarray(matrix.indices[: matrix.nnz], index_type)
        values = np.ascontiguousarray(_readable(matrix.data[: matrix.nnz]))
        if len(indptr) != matrix.shape[matrix.format == "csc"] + 1 or len(indices) != len(values):
            raise ValueError("the arrays of the sparse matrix do not agree with its shape")
        self.width = matrix.shape[1]
        self.borrowed += [indptr, indices, values]
        self.context.call(
            lib.gpucd_data_from_sparse,
            BY_ROW if matrix.format == "csr" else BY_COLUMN,
            *matrix.shape,
            len(values),
            _TYPES[index_type],
            indptr.ctypes.data,
            indices.ctypes.data,
            _TYPES[values.dtype],
            values.ctypes.data,
            self.place,
        )

    def borrow(self, numbers: Any, dtype: type[np.generic] | None = np.float64) -> NDArray[Any]:
        array = np.asarray(on_host(numbers))
        array = np.ascontiguousarray(_readable(array), dtype)
        self.borrowed.append(array)
        return array

    def set(self, name: str, numbers: Any) -> None:
        """Gives each row a weight, offset or fold, unless `numbers` is None."""
        if numbers is None:
            return
        array = self.borrow(numbers)
        if array.ndim != 1:
            raise ValueError(f"the {name} must be one number a row, but their shape is {array.shape}")
        self.context.call(lib.gpucd_data_set, self, name.encode(), array.ctypes.data, len(array))

    def set_labels(self, numbers: Any) -> None:
        """One a row, or a matrix of them."""
        array = self.borrow(numbers, None)
        if array.ndim > 2:
            raise ValueError(f"y must have one or two dimensions, but its shape is {array.shape}")
        function = lib.gpucd_data_set_label_numbers if array.ndim == 1 else lib.gpucd_data_set_label_matrix
        self.context.call(function, self, _TYPES[array.dtype], array.ctypes.data, *array.shape)

    def set_label_strings(self, strings: Any) -> None:
        """NumPy's or Arrow's."""
        if isinstance(strings, pa.ChunkedArray):
            self.context.call(lib.gpucd_data_set_label_stream, self, _Stream(strings))
            return
        points = self.borrow(np.ascontiguousarray(strings, strings.dtype.newbyteorder("=")).view("u4"), None)
        shape = (len(strings), strings.itemsize // points.itemsize)
        self.context.call(
            lib.gpucd_data_set_label_strings, self, _TYPES[points.dtype], points.ctypes.data, *shape
        )

    def set_label_lists(self, indptr: Any, labels: Any) -> None:
        starts, listed = self.borrow(indptr, np.int64), self.borrow(labels)
        self.context.call(
            lib.gpucd_data_set_label_lists, self, listed.ctypes.data, len(starts) - 1, starts.ctypes.data
        )
