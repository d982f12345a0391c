"""One test of a plugin against its contract, and the result of running it."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Literal

from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, describe, describe_location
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
    #: Runs the plugin. It returns None if the check passes, and otherwise a sentence on what is
    #: wrong. If it raises `Unavailable` the check is skipped, and any other error fails the check.
    find_problem: Callable[[], str | None]
    #: The advice that is printed after a failure.
    fix: str
    #: True if no later check can pass unless this one does.
    is_prerequisite: bool = False

    def run(self, subject: str) -> CheckResult:
        """Run the check on one thread, and turn any error of the plugin into a result.

        `subject` names what is checked in that result, such as "eraser leace".
        """
        try:
            with redirect_stdout(sys.stderr), limited_threads(1):
                problem = self.find_problem()
        except Unavailable as error:
            return CheckResult(subject, self.name, "skipped", str(error))
        except InputError as error:  # Its message already gives the fix.
            return CheckResult(subject, self.name, "FAILED", str(error))
        except PLUGIN_FAULTS as error:
            problem = f"{describe(error).rstrip('.')}{describe_location(error)}."
        if problem:
            return CheckResult(subject, self.name, "FAILED", f"{problem} Fix: {self.fix}")
        return CheckResult(subject, self.name, "ok")
