"""The hardware and libraries that a cell runs on."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from erasebench import __version__
from erasebench.errors import InputError


def resolve_device(name: str) -> str:
    available = ["cpu"]
    if torch.backends.mps.is_available():
        available.append("mps")
    if torch.cuda.is_available():
        available += [*(f"cuda:{index}" for index in range(torch.cuda.device_count())), "cuda"]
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


@cache
def warm_up() -> None:
    """Torch imports much on an optimiser's first step, which no eraser should be timed for."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()


@cache
def environment(device: str, threads: int) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("numpy", "scikit-learn", "scipy", "torch")}
    return {
        "versions": {"erasebench": __version__, "python": platform.python_version(), **libraries},
        "system": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "cores": os.cpu_count(),
        "device": device,
        "gpu": torch.cuda.get_device_name(device) if device.startswith("cuda") else None,
        "threads": threads,
    }


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", details.read_text()) if details.exists() else None
    return found[1] if found else platform.processor()
