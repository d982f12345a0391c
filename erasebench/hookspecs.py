"""The hooks through which every plugin, built-in or not, offers its parts."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

from erasebench.contracts.attacker import Attacker
from erasebench.contracts.dataset import Dataset
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.finder import Finder
from erasebench.contracts.metric import Metric
from erasebench.contracts.study import Study

hookspec = pluggy.HookspecMarker("erasebench")
hookimpl = pluggy.HookimplMarker("erasebench")


@hookspec
def erasebench_erasers() -> Iterable[type[Eraser]] | None:
    """Return eraser classes."""


@hookspec
def erasebench_datasets() -> Iterable[type[Dataset]] | None:
    """Return dataset classes."""


@hookspec
def erasebench_metrics() -> Iterable[type[Metric]] | None:
    """Return metric classes."""


@hookspec
def erasebench_attackers() -> Iterable[type[Attacker]] | None:
    """Return attacker classes."""


@hookspec
def erasebench_finders() -> Iterable[type[Finder]] | None:
    """Return finder classes."""


@hookspec
def erasebench_suites() -> Iterable[Path | str] | None:
    """Return the paths of suite files. A suite is called by its file's stem."""


@hookspec
def erasebench_studies() -> Iterable[type[Study] | Path | str] | None:
    """Return study classes, and the paths of suite files that have a grid."""
