"""A benchmark for concept erasure.

The names in `__all__` are the whole public API; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from erasebench.api import audit, load, run
    from erasebench.checks.checking import check
    from erasebench.contracts.attacker import Attack, Attacker
    from erasebench.contracts.concept import Concept
    from erasebench.contracts.dataset import Data, Dataset, Vocabulary
    from erasebench.contracts.eraser import Eraser
    from erasebench.contracts.finder import Finder, Search
    from erasebench.contracts.metric import Estimate, Evaluation, Metric
    from erasebench.contracts.study import Study
    from erasebench.downloads.data_file import DataFile
    from erasebench.encoders.encoder import Encoder
    from erasebench.errors import InputError, Unavailable, Undefined
    from erasebench.hookspecs import hookimpl
    from erasebench.registry import eraser

__version__ = "0.1.0"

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
    "Metric",
    "Search",
    "Study",
    "Unavailable",
    "Undefined",
    "Vocabulary",
    "audit",
    "check",
    "eraser",
    "hookimpl",
    "load",
    "run",
]

# Imported on first use, so that `erasebench --help` loads no numerical library.
_HOMES = {
    "Attack": "contracts.attacker",
    "Attacker": "contracts.attacker",
    "Concept": "contracts.concept",
    "Data": "contracts.dataset",
    "DataFile": "downloads.data_file",
    "Dataset": "contracts.dataset",
    "Encoder": "encoders.encoder",
    "Eraser": "contracts.eraser",
    "Estimate": "contracts.metric",
    "Evaluation": "contracts.metric",
    "Finder": "contracts.finder",
    "InputError": "errors",
    "Metric": "contracts.metric",
    "Search": "contracts.finder",
    "Study": "contracts.study",
    "Unavailable": "errors",
    "Undefined": "errors",
    "Vocabulary": "contracts.dataset",
    "audit": "api",
    "check": "checks.checking",
    "eraser": "registry",
    "hookimpl": "hookspecs",
    "load": "api",
    "run": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'erasebench' has no attribute {name!r}")
    return getattr(import_module(f"erasebench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
