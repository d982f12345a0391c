"""Find the libraries that a plugin imports, since an upgrade of any may change its numbers."""

import sys
from functools import cache
from importlib.metadata import packages_distributions

from erasebench.protocol.sources import files_of
from erasebench.results.versions import installed_version

# Every result depends on erasebench and sklearn anyway, and the others compute no numbers.
_IGNORED_PACKAGES = {"erasebench", "sklearn", "pydantic", "safetensors", "yaml"}


@cache
def libraries_of(cls: type) -> frozenset[str]:
    """Return the installed distributions that a class's files import, but not the class's own."""
    files = files_of(cls).values()
    packages = {module.partition(".")[0] for file in files for module in file.imports}
    packages -= {file.module.partition(".")[0] for file in files}
    packages -= _IGNORED_PACKAGES | sys.stdlib_module_names
    return frozenset(name for package in packages for name in _distributions_of(package))


def _distributions_of(package: str) -> list[str]:
    """Return the names of the installed distributions that provide an importable package."""
    if installed_version(package):  # Most share the package's name, which saves a slow search.
        return [package]
    return _distributions_by_package().get(package, [])


@cache
def _distributions_by_package() -> dict[str, list[str]]:
    """Search all installed distributions for the packages that they provide."""
    return dict(packages_distributions())
