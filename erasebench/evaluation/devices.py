"""Choose the torch device that a method runs on."""

import re
from importlib.metadata import version

from erasebench.errors import InputError


def available_devices() -> list[str]:
    """Return the names of the devices that torch can use here, with the best one last."""
    import torch  # Late, since a command that stays on the CPU may need no torch at all.

    devices = ["cpu"]
    if torch.backends.mps.is_available():
        devices.append("mps")
    if torch.cuda.is_available():
        devices += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        devices.append("cuda")
    return devices


def resolve_device(name: str, *, is_remote: bool = False) -> str:
    """Check the name of a device and return it, or for "auto" return the best one.

    With `is_remote`, the device is on a cluster, and only its spelling is checked here. Each worker
    later checks that it has the device.
    """
    if name == "cpu":
        return name
    if is_remote:
        if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
            raise InputError(
                f"With --scheduler, give cpu, cuda or mps as the device, not {name!r}."
            )
        return name
    available = available_devices()
    if name == "auto":
        return available[-1]
    if name not in available:
        raise InputError(
            f"The device {name!r} is not available to torch {version('torch')} on this machine. "
            f"Choose from: auto, {', '.join(available)}; or install a torch build that supports it."
        )
    return name


def nearest_device(name: str) -> str:
    """Return the device if this machine has it, and otherwise "cpu".

    The machine that sends cells to a cluster may lack the device that they run on.
    """
    return name if name in available_devices() else "cpu"
