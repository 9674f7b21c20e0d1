"""What the machine is, and two readings of its GPU that do not rest on gpucd's word."""

import contextlib
import os
import platform
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .processes import Command, MeasurementError, run


def _first_line(command: Command) -> str:
    try:
        return run(command, 20).output.partition("\n")[0]
    except (OSError, MeasurementError):
        return "none"


def describe(gpucd: Path, work: Path) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        "gpu": _first_line(["nvidia-smi", "--query-gpu=name,memory.total", "--format=csv,noheader"]),
        "driver": _first_line(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]),
        "cpu": f"{model[1] if model else platform.machine()}, {cores()} cores",
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "files on": _first_line(["stat", "--file-system", "--format=%T", work]),
        "program": _first_line([gpucd, "--version"]),
    }


def cores() -> int:
    return len(os.sched_getaffinity(0))


@dataclass
class DevicePeak:
    """The most that the first GPU's used memory rose, CUDA's context included. None without NVML."""

    bytes: int | None = None


@contextlib.contextmanager
def watch_device_memory() -> Iterator[DevicePeak]:
    peak = DevicePeak()
    try:
        import pynvml

        pynvml.nvmlInit()
        device = pynvml.nvmlDeviceGetHandleByIndex(0)
        before = pynvml.nvmlDeviceGetMemoryInfo(device).used
    except Exception:  # NVML's own exception type is not there when the import fails.
        device = None
    if device is None:
        yield peak
        return
    over = threading.Event()

    def sample() -> None:
        while not over.wait(0.002):
            peak.bytes = max(peak.bytes or 0, pynvml.nvmlDeviceGetMemoryInfo(device).used - before)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        over.set()
        sampler.join()
        pynvml.nvmlShutdown()


def pinned_copy_speed() -> float:
    """Bytes a second from pinned host memory to the GPU, at best. Starts CUDA, so call it apart."""
    from cupy import cuda

    size = 1 << 28
    host, device = cuda.runtime.hostAlloc(size, 0), cuda.runtime.malloc(size)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        cuda.runtime.memcpy(device, host, size, cuda.runtime.memcpyHostToDevice)
        cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return size / min(times)
