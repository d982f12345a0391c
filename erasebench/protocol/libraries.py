"""The libraries that a plugin imports. An upgrade of any of them may change its numbers."""

import sys
from functools import cache
from importlib.metadata import packages_distributions

from erasebench.protocol.sources import files_of
from erasebench.results.versions import installed_version

# Every result records the first two, and the others compute nothing.
_PASSED_OVER = {"erasebench", "sklearn", "pydantic", "safetensors", "yaml"}


@cache
def libraries_of(cls: type) -> frozenset[str]:
    """Return the installed distributions that a class's files import, apart from its own."""
    files = files_of(cls).values()
    imported = {name[0] for file in files for name, _, own in file.imports if not own}
    imported -= {file.name.partition(".")[0] for file in files}
    imported -= _PASSED_OVER | sys.stdlib_module_names
    return frozenset(name for package in imported for name in _distributions_of(package))


def _distributions_of(package: str) -> list[str]:
    if installed_version(package):  # Most have their package's name, which spares a slow search.
        return [package]
    return _distributions_by_package().get(package, [])


@cache
def _distributions_by_package() -> dict[str, list[str]]:
    return dict(packages_distributions())
