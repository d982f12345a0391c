"""Where cells run, and within which limits. None of it changes a score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from erasebench.errors import InputError
from erasebench.registry import Plugin


@dataclass(frozen=True)
class Limits:
    """For each cell."""

    seconds: float | None = None
    gigabytes: float | None = None

    def __post_init__(self) -> None:
        for name, value in {"timeout": self.seconds, "max_memory": self.gigabytes}.items():
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                raise InputError(f"{name} must be a number above 0, not {value!r}.")

    def __bool__(self) -> bool:
        return bool(self.seconds or self.gigabytes)


@dataclass(frozen=True)
class Execution:
    #: Worker processes on this machine. With none, cells run in the caller's process.
    jobs: int = 0
    limits: Limits = Limits()
    #: The address of a Dask scheduler.
    scheduler: str | None = None
    plugins: Sequence[Plugin] = ()

    def __post_init__(self) -> None:
        if self.scheduler is not None and not (isinstance(self.scheduler, str) and self.scheduler):
            raise InputError(f"The scheduler must be an address, not {self.scheduler!r}.")
        if not self.jobs and (self.limits or self.scheduler):
            raise InputError(
                "--jobs 0 runs cells in this process, where no limit or scheduler applies. Leave "
                "it out."
            )
