"""`data fetch` and `data status`: the raw files of datasets and metrics, and encoders' files.

`hub_models` are the pretrained models that a dataset needs beside its files. An *offer* is the
registry's record of a plugin, whose `item` is the plugin's class.
"""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from erasebench.downloads.data_file import DataFile, describe_size, describe_state, obtain
from erasebench.downloads.folders import cache_folder, data_folder
from erasebench.encoders.model_files import model_folder
from erasebench.errors import InputError, Unavailable
from erasebench.planning.suite import PROFILES, Suite, open_suite
from erasebench.registry import Plugin, Registry, Role
from erasebench.text.entries import Entry


def fetch(
    names: Sequence[str],
    encoders: Sequence[str],
    suite: str | None,
    plugins: Sequence[Plugin],
    *,
    counted: bool = False,
) -> Iterator[str]:
    """Download the files of these datasets, metrics and encoders, and of all those of the suite.

    Yield a line with the path of each file or model once it is on disk. Even large files are
    downloaded, since the user asked for them. If some cannot be had, the others are fetched all the
    same, and Unavailable is raised at the end. With `counted`, the suite's datasets are only those
    that count for its overall rank in some profile.
    """
    if counted and not suite:
        raise InputError("--counted chooses among a suite's datasets. Give --suite too.")
    if not (names or encoders or suite):
        raise InputError("Name a dataset, a metric, a --suite or an --encoder; see `data status`.")
    registry = Registry(plugins).warn_of_problems()
    wanted = list(names)
    if suite:
        opened = open_suite(suite, registry)
        datasets = _counted_datasets(opened) if counted else opened.datasets
        wanted += [entry.name for entry in (*datasets, *opened.metrics)]
    wanted = list(dict.fromkeys(wanted))
    # Messages by file or model, so that a file which several datasets share is reported once.
    errors: dict[str, str] = {}

    files = _files_of(wanted, registry) if wanted else []
    for name, file in files:
        try:
            yield f"{name}: {obtain(file, name, any_size=True)}"
        except Unavailable as error:
            errors.setdefault(file.path, str(error))

    models = list(encoders)
    needs_nothing = set(names) - {name for name, _ in files}
    for name in wanted:
        if not registry.has("dataset", name):
            continue
        hub_models = registry.get("dataset", name).item.hub_models
        if hub_models:
            models += hub_models
            needs_nothing.discard(name)
    for name in sorted(needs_nothing):
        yield f"{name}: it needs no files"

    for model in dict.fromkeys(models):
        try:
            yield f"{model}: {model_folder(model, any_size=True)}"
        except Unavailable as error:
            errors[model] = str(error)
    if errors:
        raise Unavailable("\n".join(errors.values()))


def _counted_datasets(suite: Suite) -> list[Entry]:
    """Return the datasets that count for the suite's overall rank in any of its profiles."""
    labels = {label for name in PROFILES for label in suite.counted_datasets(name, unpaired=())}
    return [dataset for dataset in suite.datasets if dataset.label in labels]


def status(names: Sequence[str], plugins: Sequence[Plugin]) -> str:
    """Return a table that says of each file whether it is on disk, or how to get it."""
    files = _files_of(names, Registry(plugins).warn_of_problems())
    rows = [
        (name, file.path, describe_size(file), describe_state(file, name)) for name, file in files
    ]
    table = tabulate(rows, ("Name", "File", "Size", "Status"), disable_numparse=True)
    return f"{table}\n\nERASEBENCH_DATA: {data_folder() or 'not set'}\nCache: {cache_folder()}"


def _files_of(names: Sequence[str], registry: Registry) -> list[tuple[str, DataFile]]:
    """Return each file of the named datasets and metrics, or else of all, with its owner's name."""
    if names:
        roles: list[Role] = ["dataset", "metric"]
        offers = [offer for name in names for _, offer in registry.find_by_name(name, roles)]
    else:
        offers = [*registry.all("dataset"), *registry.all("metric")]
    return [(offer.name, file) for offer in offers for file in offer.item.files]
