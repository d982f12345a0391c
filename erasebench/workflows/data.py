"""`data fetch` and `data status`: the raw files of datasets and metrics."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from erasebench.downloads.data_file import DataFile, obtain, size_of, state_of
from erasebench.downloads.folders import cache_folder, data_folder
from erasebench.encoders.model_files import model_folder
from erasebench.errors import Unavailable
from erasebench.planning.suite import open_suite
from erasebench.registry import Registry


def fetch(
    names: Sequence[str], encoders: Sequence[str], suite: str | None, plugins: Sequence[Path]
) -> Iterator[str]:
    """Yields a line as each file is at hand. One that cannot be had stops no other."""
    registry, faults = Registry(plugins).warned(), dict[str, str]()
    listed = open_suite(suite, registry) if suite else None
    wanted = [*names, *(e.name for e in (*listed.datasets, *listed.metrics))] if listed else names
    files = _files([*dict.fromkeys(wanted)], registry) if wanted else []
    for name, file in files:
        try:
            yield f"{name}: {obtain(file, name, any_size=True)}"
        except Unavailable as error:
            faults.setdefault(file.path, str(error))
    yield from (f"{name}: it needs no files" for name in sorted({*names} - dict(files).keys()))
    datasets = (registry.get("dataset", e).item for e in wanted if registry.has("dataset", e))
    for model in dict.fromkeys([*encoders, *(model for e in datasets for model in e.hub_models)]):
        try:
            yield f"{model}: {model_folder(model, any_size=True)}"
        except Unavailable as error:
            faults[model] = str(error)
    if faults:
        raise Unavailable("\n".join(faults.values()))


def status(names: Sequence[str], plugins: Sequence[Path]) -> str:
    rows = [
        (name, e.path, size_of(e), state_of(e, name))
        for name, e in _files(names, Registry(plugins).warned())
    ]
    table = tabulate(rows, ("Name", "File", "Size", "Status"), disable_numparse=True)
    return f"{table}\n\nERASEBENCH_DATA: {data_folder() or 'not set'}\nCache: {cache_folder()}"


def _files(names: Sequence[str], registry: Registry) -> list[tuple[str, DataFile]]:
    offers = [offer for name in names for _, offer in registry.named(name, ("dataset", "metric"))]
    offers = offers or [*registry.all("dataset"), *registry.all("metric")]
    return [(offer.name, file) for offer in offers for file in offer.item.files]
