"""Define what a stored fit and a stored score depend on.

A cell is one method on one dataset with one seed. Its result records the hash of a `FitKey`, and
each of its scores records the hash of a `ScoreKey`. A run reuses a fit or a score exactly if that
hash is the one it computes now. Whatever can change a number must therefore be a field below.

The source of erasebench itself is not hashed, apart from its plugins. Its version number stands for
that source, as for any other library.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.loader import LoadedData
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.protocol.libraries import libraries_of
from erasebench.protocol.split import Split
from erasebench.results.protocols import PROTOCOL
from erasebench.results.versions import BASE, installed_releases, installed_versions


@dataclass(frozen=True)
class _Key:
    """A set of fields that is stored and compared as one hash."""

    @property
    def hash(self) -> str:
        """A short hash of all the fields."""
        return fingerprint({field.name: getattr(self, field.name) for field in fields(self)})


@dataclass(frozen=True)
class DataKey(_Key):
    """Everything that a method and its metrics see of the data.

    A dataset counts by the data that it gave, whichever code and libraries produced that.
    """

    #: The dataset's name.
    dataset: str
    #: The dataset's version number, which its author increases when its data changes.
    revision: int
    #: The name of the concept that is erased.
    concept: str | None
    #: Words for a split that is not the usual one, such as "tuning".
    split_tags: list[str]
    #: The hash of the vectors, labels and groups.
    arrays: str
    #: The hash of the row numbers in each part of the split.
    rows: list[str | None]
    #: The names of classes and dimensions. Plugins see them, and scores carry them.
    label_names: list[object]
    #: Whatever else this sort of method depends on, such as a finder's further test sets.
    further_inputs: dict[str, object]

    @classmethod
    def of(
        cls,
        cell: Cell,
        loaded: LoadedData,
        split: Split,
        split_tags: list[str],
        further_inputs: dict[str, object],
    ) -> Self:
        """Return the key of a cell's loaded and split data."""
        label_names: list[object] = []
        for labels in (loaded.concept, loaded.data.task):
            if labels is not None:
                label_names.append((labels.classes, labels.dimensions))
        return cls(
            dataset=cell.dataset.cls.name,
            revision=cell.dataset.revision,
            concept=cell.concept,
            split_tags=split_tags,
            arrays=loaded.content,
            rows=[array_fingerprint(rows) for rows in split.parts],
            label_names=label_names,
            further_inputs=further_inputs,
        )


@dataclass(frozen=True)
class FitKey(_Key):
    """Everything that the fit of a method, and so its output, depends on."""

    #: The number of the rules by which rows are split and erasers are audited.
    protocol: int
    #: The hash of the `DataKey`.
    data: str
    #: The hash of the method's source code, revision and parameters. It also covers the finder,
    #: if one estimates the concept for the eraser.
    method: str
    seed: int
    #: The device and the number of threads change how sums are rounded.
    device: str
    threads: int
    #: The releases of erasebench, Python, the numerical libraries and what the method imports.
    libraries: dict[str, str]

    @classmethod
    def of(cls, cell: Cell, data: DataSummary) -> Self:
        """Return the key of a cell's fit with the code and libraries that are installed now."""
        return cls(
            protocol=PROTOCOL,
            data=data.key,
            method=cell.method.version,
            seed=cell.seed,
            device=cell.settings.device,
            threads=cell.settings.threads,
            libraries=installed_releases(_fit_libraries(cell)),
        )


@dataclass(frozen=True)
class ScoreKey(_Key):
    """Everything that one metric's score of a fit depends on."""

    #: The hash of the `FitKey`.
    fit: str
    #: The hash of the metric's source code, revision and parameters, and those of its attackers.
    metric: str
    #: The checksums of the data files that the metric reads.
    files: list[str]
    #: Whether rows have meaningful neighbours in other classes. The dataset declares this, and it
    #: changes the metric `retention`.
    classes_share_axes: bool
    #: If the rows are a model's states and the metric runs that model (it needs a "behaviour"): the
    #: hash of the dataset's code, and the checksum of its raw data. The hash of the rows covers
    #: neither the model nor its test questions.
    model: tuple[str, str] | None
    #: The releases of the libraries that the metric, its attackers and that model import.
    libraries: dict[str, str]

    @classmethod
    def of(
        cls, cell: Cell, data: DataSummary, fit_key: str, metric: Component, files: list[str]
    ) -> Self:
        """Return the key of a metric's score with the code and libraries that are installed now."""
        model = None
        if "behaviour" in metric.cls.needs:
            model = (cell.dataset.version, data.record.checksum)
        return cls(
            fit=fit_key,
            metric=metric.version,
            files=files,
            classes_share_axes=cell.dataset.cls.classes_share_axes,
            model=model,
            libraries=installed_releases(_score_libraries(cell, metric)),
        )


def library_versions(cell: Cell, metrics: Iterable[Component]) -> dict[str, str]:
    """Return the installed version of each library in the keys of a cell's fit and these scores.

    A hash cannot say what changed, so a result also records these versions in plain text.
    """
    names = _fit_libraries(cell)
    for metric in metrics:
        names += _score_libraries(cell, metric)
    return installed_versions(names)


def _fit_libraries(cell: Cell) -> list[str]:
    """Return the names of the libraries that compute a cell's fit, including its finder's."""
    return [*BASE, *_imported_libraries(cell.method.with_attackers_and_guide())]


def _score_libraries(cell: Cell, metric: Component) -> list[str]:
    """Return the names of the libraries that a metric, its attackers and any model import."""
    plugins = list(metric.with_attackers_and_guide())
    if "behaviour" in metric.cls.needs:
        plugins.append(cell.dataset)
    return _imported_libraries(plugins)


def _imported_libraries(plugins: Iterable[Component]) -> list[str]:
    """Return the sorted names of the libraries that any of these plugins imports."""
    return sorted({name for plugin in plugins for name in libraries_of(plugin.cls)})
