"""A benchmark for concept erasure.

The names in `__all__` are the whole public API; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from erasebench.version import __version__ as __version__

if TYPE_CHECKING:
    from erasebench.api.authoring import export, new_plugin, score, submit
    from erasebench.api.catalogue import data_status, fetch_data, info, list_installed
    from erasebench.api.inside import hidden_states, scrub
    from erasebench.api.leaderboards import leaderboard
    from erasebench.api.own_data import apply, audit, fit, load, ship
    from erasebench.api.packing import pack
    from erasebench.api.running import run, study, tune, verify
    from erasebench.api.scoring import leakage_scorer
    from erasebench.checks.runner import check
    from erasebench.contracts.attacker import Attack, Attacker
    from erasebench.contracts.concept import Concept
    from erasebench.contracts.dataset import Data, Dataset, Vocabulary
    from erasebench.contracts.eraser import Eraser
    from erasebench.contracts.finder import Finder, Search
    from erasebench.contracts.metric import Estimate, Evaluation, Metric
    from erasebench.contracts.saved_eraser import SavedEraser
    from erasebench.contracts.study import Study
    from erasebench.downloads.data_file import DataFile
    from erasebench.encoders.encoder import Encoder
    from erasebench.errors import InputError, LimitNotMet, Unavailable, Undefined
    from erasebench.hookspecs import hookimpl
    from erasebench.registry import eraser
    from erasebench.scrubbing.scrubber import Scrubber

# Imported on first use, so that `erasebench --help` loads no numerical library.
_NAMES_BY_MODULE = {
    "api.authoring": ("export", "new_plugin", "score", "submit"),
    "api.catalogue": ("data_status", "fetch_data", "info", "list_installed"),
    "api.inside": ("hidden_states", "scrub"),
    "api.own_data": ("apply", "audit", "fit", "load", "ship"),
    "api.packing": ("pack",),
    "api.leaderboards": ("leaderboard",),
    "api.running": ("run", "study", "tune", "verify"),
    "api.scoring": ("leakage_scorer",),
    "checks.runner": ("check",),
    "contracts.attacker": ("Attack", "Attacker"),
    "contracts.concept": ("Concept",),
    "contracts.dataset": ("Data", "Dataset", "Vocabulary"),
    "contracts.eraser": ("Eraser",),
    "contracts.finder": ("Finder", "Search"),
    "contracts.metric": ("Estimate", "Evaluation", "Metric"),
    "contracts.saved_eraser": ("SavedEraser",),
    "contracts.study": ("Study",),
    "downloads.data_file": ("DataFile",),
    "encoders.encoder": ("Encoder",),
    "errors": ("InputError", "LimitNotMet", "Unavailable", "Undefined"),
    "hookspecs": ("hookimpl",),
    "registry": ("eraser",),
    "scrubbing.scrubber": ("Scrubber",),
}
__all__ = [
    "Attack",
    "Attacker",
    "Concept",
    "Data",
    "DataFile",
    "Dataset",
    "Encoder",
    "Eraser",
    "Estimate",
    "Evaluation",
    "Finder",
    "InputError",
    "LimitNotMet",
    "Metric",
    "SavedEraser",
    "Scrubber",
    "Search",
    "Study",
    "Unavailable",
    "Undefined",
    "Vocabulary",
    "apply",
    "audit",
    "check",
    "data_status",
    "eraser",
    "export",
    "fetch_data",
    "fit",
    "hidden_states",
    "hookimpl",
    "info",
    "leaderboard",
    "leakage_scorer",
    "list_installed",
    "load",
    "new_plugin",
    "pack",
    "run",
    "score",
    "scrub",
    "ship",
    "study",
    "submit",
    "tune",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Import a public name from its module, when it is first used."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"erasebench.{module}"), name)
    raise AttributeError(f"module 'erasebench' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
