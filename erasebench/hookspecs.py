"""The hooks through which every plugin, built-in or not, offers its classes and suites.

A suite is a YAML file that lists datasets, erasers and metrics to run together.
"""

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
    """Return the plugin's eraser classes."""


@hookspec
def erasebench_datasets() -> Iterable[type[Dataset]] | None:
    """Return the plugin's dataset classes."""


@hookspec
def erasebench_metrics() -> Iterable[type[Metric]] | None:
    """Return the plugin's metric classes."""


@hookspec
def erasebench_attackers() -> Iterable[type[Attacker]] | None:
    """Return the plugin's attacker classes: models that try to predict the concept."""


@hookspec
def erasebench_finders() -> Iterable[type[Finder]] | None:
    """Return the plugin's finder classes: methods that estimate a concept from few labels."""


@hookspec
def erasebench_suites() -> Iterable[Path | str] | None:
    """Return the paths of the plugin's suite files. A suite's name is its file's stem."""


@hookspec
def erasebench_studies() -> Iterable[type[Study] | Path | str] | None:
    """Return the plugin's study classes, and the paths of its suites with a parameter grid."""
