"""All that running a job changes. It needs no torch, since a Dask worker passes it on."""

from dataclasses import dataclass, field
from typing import Any

from erasebench.results.result import Outcome


@dataclass
class Findings:
    #: By the metric's label.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    traceback: str = ""
    #: The hash of a new fit's output. From then on, no stored score counts.
    output: str | None = None
    same_space: bool | None = None
    saved_bytes: int | None = None
    #: Of the machine that ran it.
    environment: dict[str, Any] | None = None
    seconds: float = 0.0
