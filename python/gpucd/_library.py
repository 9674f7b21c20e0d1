"""libgpucd through ctypes: its signatures, its handles, and how a call is made."""

import ctypes
import json
import logging
import os
import re
import threading
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_ssize_t, c_void_p
from pathlib import Path
from typing import Any

OK, FAILED, BAD_USAGE, UNCONVERGED, CANCELLED = range(5)
WARNING, NOTE, PROGRESS, OUTPUT, FINISHED = range(5)

logger = logging.getLogger("gpucd")
Callback = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_size_t, c_double)

_P, _N = c_void_p, c_size_t
# The result's type comes first.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "context_new": (_P, Callback, _P),
    "context_free": (None, _P),
    "cancel": (None, _P),
    "error": (c_char_p, _P),
    "report": (c_char_p, _P),
    "options_new": (_P,),
    "options_free": (None, _P),
    "options_set": (c_int, _P, _P, c_char_p, c_char_p),
    "option_field": (c_char_p, _N, c_char_p),
    "option_choice": (c_char_p, _N, _N),
    "option_applies": (c_int, _N, c_char_p),
    "data_from_paths": (c_int, _P, _P, _N, _P),
    "data_from_dense": (c_int, _P, c_int, _N, _N, c_int, _P, _P),
    "data_from_strided": (c_int, _P, c_int, _N, _N, c_ssize_t, c_ssize_t, c_int, _P, _P),
    "data_from_sparse": (c_int, _P, c_int, _N, _N, _N, c_int, _P, _P, c_int, _P, _P),
    "data_from_arrow": (c_int, _P, _P, _P),
    "data_set": (c_int, _P, _P, c_char_p, _P, _N),
    "data_set_label_numbers": (c_int, _P, _P, c_int, _P, _N),
    "data_set_label_strings": (c_int, _P, _P, c_int, _P, _N, _N),
    "data_set_label_stream": (c_int, _P, _P, _P),
    "data_set_label_matrix": (c_int, _P, _P, c_int, _P, _N, _N),
    "data_set_label_lists": (c_int, _P, _P, _P, _N, _P),
    "data_set_class_names": (c_int, _P, _P, _P, _N),
    "data_set_classes": (c_int, _P, _P, _P, _N),
    "data_free": (None, _P),
    "model_load": (c_int, _P, c_char_p, _P),
    "model_save": (c_int, _P, _P, c_char_p),
    "model_free": (None, _P),
    "model_keys": (_P, _P, _P),
    "model_numbers": (_P, _P, c_char_p, _P),
    "model_name": (c_char_p, _P, _N),
    "model_features": (c_int, _P, _P, _P),
    "feature_name": (c_char_p, _P, _N),
    "feature_weights": (_P, _P, _P),
    "features_free": (None, _P),
    "train": (c_int, _P, _P, _P, _P, _P, _P),
    "update": (c_int, _P, _P, _P, _P, _P, _P),
    "predict": (c_int, _P, _P, _P, _P, _P, _P),
    "free": (None, _P),
    "evaluate": (c_int, _P, _P, _P, _P),
    "describe": (c_int, _P, _P, _P, _P),
}


def _open() -> ctypes.CDLL:
    opened = ctypes.CDLL(os.environ.get("GPUCD_LIBRARY") or str(Path(__file__).with_name("libgpucd.so.0")))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(opened, f"gpucd_{name}")
        function.restype, function.argtypes = result, arguments
    return opened


lib = _open()
VERSION: str = lib.gpucd_version().decode()


def parameter_name(option: str) -> str:
    return "reg_lambda" if option == "lambda" else option.replace("-", "_")


def c_text(text: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{text!r} has a null character")
    return text.encode(errors="surrogateescape")


def python_text(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _message(text: bytes) -> str:
    return re.sub(r"`([a-z0-9-]+)`", lambda word: f"`{parameter_name(word[1])}`", python_text(text))


class Handle:
    """A pointer that is freed along with this object, and the objects whose memory it borrows."""

    def __init__(self, free: Callable[[c_void_p], None], address: int | None = None) -> None:
        self._as_parameter_ = c_void_p(address)
        self.place = ctypes.byref(self._as_parameter_)
        self.borrowed: list[object] = []
        # At exit, a call that was given up may still be running.
        weakref.finalize(self, free, self._as_parameter_).atexit = False

    @classmethod
    def of_new(cls, free: Callable[[c_void_p], None], address: int | None) -> "Handle":
        if not address:
            raise MemoryError
        return cls(free, address)


class Context:
    """Calls functions of the library one after another, and keeps what they say."""

    def __init__(self) -> None:
        warnings: list[str] = []
        output: list[bytes] = []

        def receive(_user: int, event: int, text: int, size: int, _number: float) -> int:
            if event == WARNING:
                warnings.append(_message(ctypes.string_at(text, size)))
            elif event == NOTE:
                logger.info("%s", _message(ctypes.string_at(text, size)))
            elif event == OUTPUT:
                output.append(ctypes.string_at(text, size))
            return 0

        self.warnings, self.output, self.status = warnings, output, OK
        self._callback = Callback(receive)
        self._handle = Handle.of_new(lib.gpucd_context_free, lib.gpucd_context_new(self._callback, None))

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        """For a function that is quick, and starts no threads."""
        self._check(function(self._handle, *arguments))

    def run(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls on a new thread, so that this one can hear Ctrl-C, and never has OpenMP's threads to lose
        in a fork. That thread holds the arguments, so they outlive a second Ctrl-C."""
        outcome: list[int | BaseException] = []
        done = threading.Event()

        def work() -> None:
            try:
                outcome.append(function(self._handle, *arguments))
            except BaseException as error:
                outcome.append(error)
            done.set()

        thread = threading.Thread(target=work, name="gpucd", daemon=True)
        try:
            thread.start()
            # A signal that goes to another thread ends no wait.
            while not done.wait(0.1):
                pass
        except BaseException:
            lib.gpucd_cancel(self._handle)
            if thread.is_alive():
                done.wait()
            raise
        thread.join()
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        self._check(outcome[0])

    def _check(self, status: int) -> None:
        self.status = status
        if status not in (OK, UNCONVERGED):
            raise ValueError(_message(lib.gpucd_error(self._handle)))

    def report(self) -> dict[str, Any]:
        return dict(json.loads(python_text(lib.gpucd_report(self._handle))))
