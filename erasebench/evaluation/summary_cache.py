"""Keep the summaries of each dataset on disk, so that a rerun with nothing to do loads no data.

A cell is one method on one dataset with one seed. Telling whether its result is stored takes a
*summary* of its data, with a hash of the arrays. Loading the data can mean parsing gigabytes or
encoding texts. The output folder therefore has a file for each dataset, its *entry*, with the
summaries made from it. They stay valid as long as the dataset's code, its libraries and the files
that it read are unchanged.
This only saves time: a job that has anything to compute always loads and hashes its data.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from erasebench.contracts.dataset import Dataset
from erasebench.downloads.dry_run import is_dry
from erasebench.downloads.folders import cache_folder, data_folder
from erasebench.downloads.stamps import Stamps, are_unchanged
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.jobs import stages_of
from erasebench.evaluation.loader import Loader
from erasebench.evaluation.machine import environment
from erasebench.files import write_atomically
from erasebench.planning.cell import Cell, Settings
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import fingerprint
from erasebench.protocol.libraries import libraries_of
from erasebench.results.protocols import PROTOCOL
from erasebench.results.versioned import parse
from erasebench.results.versions import ENCODING, installed_versions


class _DatasetEntry(BaseModel):
    """The content of one dataset's file in the cache."""

    format: Literal[1] = 1
    #: The size and times of each file that the dataset read.
    files: Stamps
    #: The summaries, by a hash of the cell's settings that they depend on.
    summaries: dict[str, DataSummary] = {}


class SummaryCache:
    """The cache of data summaries in an output folder."""

    def __init__(self, out: Path, loader: Loader) -> None:
        self._folder = out / ".datasets"
        self._loader = loader
        self._paths: dict[Component, Path] = {}
        self._entries: dict[Path, _DatasetEntry | None] = {}
        self._unsaved: set[Path] = set()

    def get(self, cell: Cell) -> DataSummary | None:
        """Return the summary of a cell's data, if one is stored and its files are unchanged."""
        entry = self._entry(cell.dataset, cell.settings)
        if entry is None:
            return None
        key = self._summary_key(cell)
        return None if key is None else entry.summaries.get(key)

    def add(self, cell: Cell, summary: DataSummary) -> None:
        """Keep the summary of data that was just loaded, unless the data could change unnoticed."""
        entry = self._entry(cell.dataset, cell.settings)
        if entry is None:
            return
        key = self._summary_key(cell)
        if key is not None:
            entry.summaries[key] = summary
            self._unsaved.add(self._path(cell.dataset, cell.settings))

    def save(self) -> None:
        """Write the summaries that were added, except in a dry run."""
        if is_dry():
            return
        for path in self._unsaved:
            entry = self._entries[path]
            if entry is not None:
                with suppress(InputError):  # A full disk only costs a load next time.
                    write_atomically(path, entry.model_dump_json())

    def _summary_key(self, cell: Cell) -> str | None:
        """Return a hash of all that a cell's summary depends on beside its own dataset.

        Return None if the cell uses another dataset that may have changed unnoticed.
        """
        settings = cell.settings
        stages = stages_of(cell)
        other_datasets: list[object] = []
        for name, dataset in cell.other_datasets.items():
            entry = self._entry(dataset, settings)
            if entry is not None:
                other_datasets.append([name, self._path(dataset, settings).name, entry.files])
            elif not self._lacks_files(dataset):
                return None
        return fingerprint(
            [cell.concept, settings.concept, settings.profile],
            [PROTOCOL, cell.seed, settings.max_rows, settings.is_tuning, settings.has_spare_rows],
            [stages.__name__, stages.summary_settings(cell), other_datasets],
        )

    def _lacks_files(self, dataset: Component) -> bool:
        """Return whether a file that the dataset needs is missing and cannot be downloaded."""
        try:
            self._loader.file_checksums(dataset)
        except Unavailable:
            return True
        return False

    def _entry(self, dataset: Component, settings: Settings) -> _DatasetEntry | None:
        """Return the dataset's entry. If this run loaded it from other files, start a new entry.

        Return None if the dataset has neither a valid entry nor been loaded, or if it does not
        declare its files and so cannot be cached.
        """
        if not _declares_its_files(dataset.cls):
            return None
        path = self._path(dataset, settings)
        if path not in self._entries:
            self._entries[path] = _read_valid_entry(path)
        entry = self._entries[path]
        files_read = self._loader.files_read.get(dataset)
        if files_read is not None and (entry is None or entry.files != files_read):
            self._entries[path] = _DatasetEntry(files=files_read)
        return self._entries[path]

    def _path(self, dataset: Component, settings: Settings) -> Path:
        """Return the dataset's file, whose name hashes all that decides what `load` returns."""
        if dataset not in self._paths:
            folders = [data_folder(), cache_folder(), Path.cwd()]
            name = fingerprint(
                dataset.version,
                environment(settings.device, settings.threads),
                installed_versions([*ENCODING, *libraries_of(dataset.cls)]),
                [str(folder.absolute()) if folder else None for folder in folders],
            )
            self._paths[dataset] = self._folder / name
        return self._paths[dataset]


def _read_valid_entry(path: Path) -> _DatasetEntry | None:
    """Read a dataset's entry, or return None if it is missing, damaged or out of date."""
    try:
        entry = parse(_DatasetEntry, path.read_bytes(), path)
    except (OSError, InputError):
        return None
    if entry is None or not are_unchanged(entry.files):
        return None
    return entry


def _declares_its_files(dataset: type) -> bool:
    """Return whether a dataset class promises, by setting `files`, to read nothing else.

    The promise of a base class does not cover a subclass that has a `load` of its own.
    """
    for cls in dataset.__mro__:
        if "files" in cls.__dict__:
            return cls is not Dataset
        if "load" in cls.__dict__:
            return False
    return False
