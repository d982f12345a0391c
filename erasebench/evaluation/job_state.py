"""The part of a job that changes while it runs.

A job is the work that is left for one method on one dataset with one seed. A worker process sends
the job's state back to the main process. The state has a module of its own, which does not import
torch, because a Dask worker passes the state on and should stay small.
"""

from dataclasses import dataclass, field
from typing import Any

from erasebench.results.result import Outcome


@dataclass
class JobState:
    """What running a job has produced so far."""

    #: The value, skip or failure of each metric that is done, by the metric's label.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    #: The tracebacks of all failures.
    traceback: str = ""
    #: The hash of the output, if the method was fitted anew. Stored scores then no longer count.
    new_output: str | None = None
    #: Whether a model that was trained on the input can read the new fit's output. None if there is
    #: no new fit.
    same_space: bool | None = None
    #: The size in bytes of the new fit's saved arrays. None without a new fit that can be saved.
    saved_bytes: int | None = None
    #: The hardware and library versions of the machine that ran the job.
    environment: dict[str, Any] | None = None
    #: The time since the job started.
    seconds: float = 0.0
