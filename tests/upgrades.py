"""Make this process see other versions of its libraries."""

from contextlib import contextmanager
from pathlib import Path

from erasebench.evaluation.machine import environment
from erasebench.results.versions import installed_version


@contextmanager
def installing(monkeypatch):
    """Yield a function `install(name, version)` that pretends to install a library.

    Only the library's metadata is written, in a folder that goes first on `sys.path`. So its
    version changes and its code does not. Everything is undone when the block ends.
    """

    def forget_cached_versions():
        installed_version.cache_clear()
        environment.cache_clear()

    def install(name, version):
        site = Path(f"site-{name}-{version}").resolve()
        metadata = site / f"{name.replace('-', '_')}-{version}.dist-info/METADATA"
        metadata.parent.mkdir(parents=True, exist_ok=True)
        metadata.write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        patch.syspath_prepend(site)
        forget_cached_versions()

    try:
        with monkeypatch.context() as patch:
            yield install
    finally:
        forget_cached_versions()
