"""Make this process see other versions of its libraries."""

from contextlib import contextmanager
from pathlib import Path

from erasebench.evaluation.machine import environment
from erasebench.results.versions import installed_version


@contextmanager
def installing(monkeypatch):
    """Yield a function that puts a distribution's metadata first on the path, as pip would."""

    def forget():
        installed_version.cache_clear()
        environment.cache_clear()

    def install(name, version):
        site = Path(f"site-{name}-{version}").resolve()
        metadata = site / f"{name.replace('-', '_')}-{version}.dist-info/METADATA"
        metadata.parent.mkdir(parents=True, exist_ok=True)
        metadata.write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        patch.syspath_prepend(site)
        forget()

    try:
        with monkeypatch.context() as patch:
            yield install
    finally:
        forget()
