"""The versions of the libraries that compute a result. After an upgrade, it is not reused."""

import platform
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from erasebench.version import __version__

#: Every result depends on these, and on the further libraries that its plugins import.
BASE = ("erasebench", "python", "numpy", "scikit-learn", "scipy", "torch")
#: The vectors of a local encoder depend on these.
ENCODING = ("pillow", "sentence-transformers", "tokenizers", "torch", "transformers")


def installed_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the version of each of these distributions that is installed."""
    return {name: version for name in names if (version := installed_version(name))}


@cache
def installed_version(name: str) -> str | None:
    """Return a distribution's version. It is read once, as a process imports a library once."""
    if name == "erasebench":
        return __version__
    if name == "python":
        return platform.python_version()
    try:
        return metadata.version(name)
    except (metadata.PackageNotFoundError, ValueError):
        return None


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Describe each library that both name with different releases, as in "torch 2.8 to 2.9"."""
    return [
        f"{name} {before[name]} to {after[name]}"
        for name in before
        if name in after and _release(name, before[name]) != _release(name, after[name])
    ]


def changes_since(recorded: Mapping[str, str]) -> list[str]:
    """Describe how the libraries that are installed differ from these."""
    return version_changes(recorded, installed_versions(recorded))


def _release(name: str, version: str) -> str:
    """Leave out Python's patch level, and a build's label, which a cluster's GPUs may need."""
    if name == "python":
        return version.rpartition(".")[0]
    return version.partition("+")[0]
