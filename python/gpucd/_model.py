"""A model in the library's memory."""

import ctypes
import os
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._library import Context, Handle, c_text, lib, python_text

# Beyond this many cells, keys are taken for hashes, and those that the model lacks get no column.
_MOST_CELLS = 1 << 26


def copy_of(address: int | None, count: int, dtype: type[np.generic] = np.float64) -> NDArray[Any]:
    array = np.empty(count, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


def _fetch(function: Callable[..., int], *arguments: object, dtype: type[np.generic] = np.float64) -> Any:
    count = ctypes.c_size_t()
    address = function(*arguments, ctypes.byref(count))
    return copy_of(address, count.value, dtype)


class Weights(NamedTuple):
    coefficients: NDArray[np.float64]  # [output][feature]
    bias: NDArray[np.float64]
    names: NDArray[Any]


class Model(Handle):
    """It never changes once the library has filled it in. A pickle of it holds the model file."""

    def __init__(self) -> None:
        super().__init__(lib.gpucd_model_free)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        model = cls()
        Context().run(lib.gpucd_model_load, c_text(os.fsdecode(path)), model.place)
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        Context().run(lib.gpucd_model_save, self, c_text(os.fsdecode(path)))

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        with tempfile.TemporaryFile() as file:
            self.save(f"/dev/fd/{file.fileno()}")
            file.seek(0)
            return from_bytes, (file.read(),)

    def __deepcopy__(self, _memo: object) -> "Model":
        return self

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What `gpucd info` prints."""
        context = Context()
        context.run(lib.gpucd_describe, None, self, None)
        return context.report()

    @property
    def is_of_table(self) -> bool:
        return "columns" in self.facts

    @cached_property
    def classes(self) -> NDArray[np.float64]:
        """The labels; where classes have names, their positions."""
        return np.asarray(_fetch(lib.gpucd_model_numbers, self, b"classes"))

    @cached_property
    def class_names(self) -> list[str]:
        count = len(self.classes) if lib.gpucd_model_name(self, 0) is not None else 0
        return [python_text(lib.gpucd_model_name(self, position)) for position in range(count)]

    @cached_property
    def least_width(self) -> int:
        """Of a matrix that has a column for each key."""
        count = ctypes.c_size_t()
        keys = lib.gpucd_model_keys(self, ctypes.byref(count))
        return (ctypes.c_uint64 * count.value).from_address(keys)[-1] + 1 if count.value else 0

    def weights(self, width: int | None, columns: Iterable[str]) -> Weights:
        """`width` is the number of a matrix's columns, if that is known. Those of a table's `columns` that
        are numbers come first, in that order, since callers pair a frame's columns with their weights."""
        bias = _fetch(lib.gpucd_model_numbers, self, b"bias")
        if self.is_of_table:
            features = Handle(lib.gpucd_features_free)
            Context().run(lib.gpucd_model_features, self, features.place)
            rows = _fetch(lib.gpucd_feature_weights, features).reshape(-1, len(bias))
            names = [python_text(lib.gpucd_feature_name(features, j)) for j in range(1, len(rows))]
            places = {name.strip(): place for place, name in enumerate(columns)}
            order = np.argsort([places.get(name, len(places)) for name in names], kind="stable")
            return Weights(rows[1:][order].T, rows[0], np.array(names, object)[order])
        keys = _fetch(lib.gpucd_model_keys, self, dtype=np.uint64)
        rows = _fetch(lib.gpucd_model_numbers, self, b"weights").reshape(-1, len(bias))
        count = max(width or 0, self.least_width)
        if count != width and count * len(bias) > max(_MOST_CELLS, 2 * rows.size):
            return Weights(rows.T, bias, keys)
        spread = np.zeros((len(bias), count))
        spread[:, keys] = rows.T
        return Weights(spread, bias, np.arange(count, dtype=np.uint64))


def from_bytes(content: bytes) -> Model:
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return Model.load(file.name)
