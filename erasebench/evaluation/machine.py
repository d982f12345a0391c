"""The hardware and libraries that a cell runs on."""

import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from erasebench.encoders.settings import encoding_on
from erasebench.errors import InputError
from erasebench.results.versions import BASE, installed_versions


def available_devices() -> list[str]:
    """The best comes last."""
    available = ["cpu"]
    if torch.backends.mps.is_available():
        available.append("mps")
    if torch.cuda.is_available():
        available += [*(f"cuda:{index}" for index in range(torch.cuda.device_count())), "cuda"]
    return available


def resolve_device(name: str, *, is_remote: bool = False) -> str:
    """A remote one is checked by the worker."""
    if is_remote and re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        return name
    if is_remote:
        raise InputError(f"With --scheduler, give cpu, cuda or mps as the device, not {name!r}.")
    available = available_devices()
    if name == "auto":
        return available[-1]
    if name not in available:
        raise InputError(
            f"The device {name!r} is not available to torch {torch.__version__} on this machine. "
            f"Choose from: auto, {', '.join(available)}; or install a torch build that supports it."
        )
    return name


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """The number of threads changes the order of sums, and so the last digits of a result."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def on_machine(threads: int, device: str) -> Iterator[None]:
    with limited_threads(threads), encoding_on(nearest_device(device)):
        yield


@contextmanager
def subnormals_as_zero(threads: int) -> Iterator[None]:
    """Long trainings are full of numbers under 1e-38, on which Intel processors crawl.

    Not with several threads: one that starts meanwhile would keep the setting for good.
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


def nearest_device(name: str) -> str:
    """The machine that sends cells to a cluster may lack their device."""
    return name if name in available_devices() else "cpu"


@cache
def warm_up() -> None:
    """Torch imports much on an optimiser's first step, which no eraser should be timed for."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()


@cache
def environment(device: str, threads: int) -> dict[str, Any]:
    return {
        "versions": installed_versions(BASE),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": os.cpu_count(),
        "device": device,
        "gpu": torch.cuda.get_device_name(device) if "cuda" in nearest_device(device) else None,
        "threads": threads,
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return found[1] if found else platform.processor()
