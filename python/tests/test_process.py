"""Living in someone else's process."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, Structure, c_size_t

import gpucd
import pytest
from numpy.testing import assert_array_equal


def test_ctrl_c_stops_a_fit_and_keeps_the_old_model(rows, caplog):
    model = gpucd.Regressor().fit(*rows)
    before, passes = model.coef_, []

    def interrupt(record):
        passes.append(record)
        if len(passes) == 10:
            os.kill(os.getpid(), signal.SIGINT)

    caplog.set_level(logging.INFO, "gpucd")
    logging.getLogger("gpucd").addFilter(interrupt)
    # A shell starts a background job with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(passes=10**6, debug_verbose=True).fit(*rows)
    finally:
        logging.getLogger("gpucd").removeFilter(interrupt)
        signal.signal(signal.SIGINT, handler)
    for thread in threading.enumerate():
        if thread.name == "gpucd":
            thread.join(30)
            assert not thread.is_alive()
    assert_array_equal(model.coef_, before)


def fit_on_threads(rows):
    return gpucd.Regressor(threads=2).fit(rows[0].repeat(200, axis=0), rows[1].repeat(200)).coef_


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_and_threads_get_the_parents_model(rows):
    expected = fit_on_threads(rows)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_on_threads, [rows]).get(60), expected)
    with ThreadPoolExecutor() as pool:
        assert_array_equal(list(pool.map(fit_on_threads, [rows] * 3)), [expected] * 3)


class Mallinfo(Structure):
    _fields_ = [(name, c_size_t) for name in "arena a b c mapped d e used f g".split()]  # noqa: SIM905


def test_a_hundred_fits_leave_nothing(rows, frames):
    mallinfo = CDLL(None).mallinfo2
    mallinfo.restype = Mallinfo
    X, y = rows
    frame = frames[0][:300]

    def allocated_after(rounds):
        for _ in range(rounds):
            gpucd.Regressor().fit(X, y).predict(X[:, ::-1])
            assert gpucd.Classifier(target="clicked", ignore="id", passes=2).fit(frame).coef_.any()
        gc.collect()
        return mallinfo().used + mallinfo().mapped

    before = allocated_after(5)
    assert allocated_after(50) - before < 50_000


def test_a_model_does_not_hold_its_rows(rows):
    X = rows[0].copy()
    held = weakref.ref(X)
    model = gpucd.Regressor().fit(X, rows[1])
    del X
    assert held() is None
    assert model.coef_.any()
