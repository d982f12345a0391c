"""One test of a plugin against its contract, and the result of running it."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Literal

from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, describe, place_of
from erasebench.evaluation.machine import limited_threads

_STATUS_WIDTH = 8


@dataclass(frozen=True)
class CheckResult:
    """The result of one check, which prints as one or two lines of a report."""

    #: What was checked, such as "eraser leace" or a file's path.
    subject: str
    #: The name of the check.
    check: str
    status: Literal["ok", "skipped", "FAILED"]
    #: Why the check was skipped, or what went wrong and how to fix it.
    detail: str = ""

    def __str__(self) -> str:
        text = f"{self.status:{_STATUS_WIDTH}}{self.subject}: {self.check}"
        if self.detail:
            text += "\n" + " " * _STATUS_WIDTH + self.detail
        return text


@dataclass(frozen=True)
class Check:
    """One rule of a contract, with the function that tests it."""

    name: str
    #: Runs the plugin, and returns a sentence on what is wrong, or None. It may also raise.
    find_fault: Callable[[], str | None]
    #: The advice that follows a fault.
    fix: str
    #: True if no later check can pass unless this one does.
    is_basic: bool = False

    def run(self, subject: str) -> CheckResult:
        """Run the check on one thread, and turn any error of the plugin into a result."""
        try:
            with redirect_stdout(sys.stderr), limited_threads(1):
                fault = self.find_fault()
        except Unavailable as error:
            return CheckResult(subject, self.name, "skipped", str(error))
        except InputError as error:  # Its message already gives the fix.
            return CheckResult(subject, self.name, "FAILED", str(error))
        except PLUGIN_FAULTS as error:
            fault = f"{describe(error).rstrip('.')}{place_of(error)}."
        if fault:
            return CheckResult(subject, self.name, "FAILED", f"{fault} Fix: {self.fix}")
        return CheckResult(subject, self.name, "ok")
