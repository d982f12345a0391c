"""Limit the threads that a method runs on, and describe the machine and its libraries."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from erasebench.encoders.settings import encoding_on
from erasebench.evaluation.devices import nearest_device
from erasebench.results.versions import BASE, installed_versions


def threads_at_hand() -> int:
    """Return the number of cores, or fewer if `OMP_NUM_THREADS` or the caller has set a limit."""
    limits = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return int(min([joblib.cpu_count(), *limits]))


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Limit torch and the BLAS libraries to this many threads within the block.

    The number of threads changes the order of sums, and so the last digits of a result.
    """
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def on_machine(threads: int, device: str) -> Iterator[None]:
    """Limit the threads within the block, and let encoders run on the device if it is here."""
    with limited_threads(threads), encoding_on(nearest_device(device)):
        yield


@contextmanager
def subnormals_as_zero(threads: int) -> Iterator[None]:
    """Treat subnormal numbers as zero within the block, if it runs on one thread.

    Long trainings are full of numbers under 1e-38, on which Intel processors are very slow. With
    several threads this is unsafe, since a thread that starts meanwhile would keep the setting.
    """
    is_set_already = sys.float_info.min / 2 == 0
    if threads > 1 or is_set_already:
        yield
        return
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@cache
def warm_up() -> None:
    """Take one optimiser step, so that torch's late imports count toward no eraser's time."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()


@cache
def environment(device: str, threads: int) -> dict[str, Any]:
    """Describe this machine's hardware and its main libraries, as a result records them."""
    return {
        "versions": installed_versions(BASE),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor_name(),
        "cores": os.cpu_count(),
        "device": device,
        "gpu": torch.cuda.get_device_name(device) if "cuda" in nearest_device(device) else None,
        "threads": threads,
    }


def _processor_name() -> str:
    """Return the processor's model name. On Linux, `platform` would only give its architecture."""
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists():
        match = re.search(r"model name\s*: (.+)", cpuinfo.read_text())
        if match:
            return match[1]
    return platform.processor()
