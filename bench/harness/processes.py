"""Runs and times other processes, within limits."""

import multiprocessing
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

Command = Sequence[str | Path]
Result = TypeVar("Result")


class MeasurementError(Exception):
    """A measurement could not be made."""


class OverLimitError(MeasurementError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"over {seconds:.3g} s")
        self.seconds = seconds


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    status: int
    output: str
    messages: str


def run(
    command: Command,
    limit: float,
    *,
    source: IO[bytes] | None = None,
    sink: IO[bytes] | None = None,
    statuses: Collection[int] = (0,),
) -> Finished:
    """Times a command from its start to its exit. Output goes to `sink`, or else is returned."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdin=source or subprocess.DEVNULL, stdout=sink or output, stderr=messages
        )
        # Popen.wait with a timeout polls, which would blur the time, and it drops the peak memory.
        timer = threading.Timer(limit, os.kill, (process.pid, signal.SIGKILL))
        timer.daemon = True
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        done = Finished(seconds, usage.ru_maxrss * 1024, process.returncode, _text(output), _text(messages))
    if done.status in statuses:
        return done
    if seconds >= limit:
        raise OverLimitError(limit)
    last_words = " ".join((done.messages or done.output)[-300:].split())
    raise MeasurementError(f"{Path(command[0]).name} ended with status {done.status}: {last_words}")


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def _plainly_failing(function: Callable[[], Result]) -> Result:
    """Some packages' exceptions cannot be sent to another process."""
    try:
        return function()
    except Exception as error:
        raise MeasurementError(f"{type(error).__name__}: {error}") from None


class Worker:
    """A second Python process, which keeps its state between calls and can be stopped inside one."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = self._pool.submit(os.getpid).result()

    def call(self, function: Callable[[], Result], limit: float) -> Result:
        """After any failure, only `stop` may be called."""
        try:
            return self._pool.submit(_plainly_failing, function).result(limit)
        except TimeoutError:
            raise OverLimitError(limit) from None

    def stop(self) -> None:
        for child in multiprocessing.active_children():
            if child.pid == self._pid:
                child.kill()
        self._pool.shutdown()


def call_apart(function: Callable[[], Result], limit: float) -> Result:
    """Calls a function in a process of its own."""
    worker = Worker()
    try:
        return worker.call(function, limit)
    finally:
        worker.stop()
