"""Read and compare the versions of the libraries that compute a result.

A *release* is a version without the parts that change no number: the label of a build, such as
torch's "+cpu", and Python's patch level. Releases go into the keys of fits and scores.
"""

import platform
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata

from erasebench.version import __version__

#: Every result depends on these libraries, and on the further ones that its plugins import.
BASE = ("erasebench", "python", "numpy", "scikit-learn", "scipy", "torch")
#: The vectors of a local encoder depend on these libraries.
ENCODING = ("pillow", "sentence-transformers", "tokenizers", "torch", "transformers")


@cache
def installed_version(name: str) -> str | None:
    """Return a distribution's version, or None if it is not installed.

    The version is read only once, since a process also imports a library only once.
    """
    if name == "erasebench":
        return __version__
    if name == "python":
        return platform.python_version()
    try:
        return metadata.version(name)
    except (metadata.PackageNotFoundError, ValueError):
        return None


def installed_versions(names: Iterable[str]) -> dict[str, str]:
    """Return the version of each of these distributions that is installed."""
    return {name: version for name in names if (version := installed_version(name))}


def installed_releases(names: Iterable[str]) -> dict[str, str]:
    """Return the release of each of these distributions that is installed."""
    return {name: _release(name, version) for name, version in installed_versions(names).items()}


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Describe each library that both name with different releases, as in "torch 2.8 to 2.9"."""
    return [
        f"{name} {before[name]} to {after[name]}"
        for name in before
        if name in after and _release(name, before[name]) != _release(name, after[name])
    ]


def updated_versions(recorded: Mapping[str, str], current: Mapping[str, str]) -> dict[str, str]:
    """Merge two mappings of versions, taking the current version wherever the releases differ.

    If only the builds differ, the recorded version stays, because it computed the result.
    """
    versions = dict(recorded)
    for name, version in current.items():
        if name not in recorded or _release(name, recorded[name]) != _release(name, version):
            versions[name] = version
    return versions


def _release(name: str, version: str) -> str:
    """Strip Python's patch level, or a build's label, which may differ on a cluster's GPUs."""
    if name == "python":
        return version.rpartition(".")[0]
    return version.partition("+")[0]
