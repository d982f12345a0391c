"""What the survey must know of a cell's data. A folder keeps it, so that a rerun loads nothing."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Dataset
from erasebench.downloads.dry_run import is_dry
from erasebench.downloads.folders import cache_folder, data_folder
from erasebench.downloads.watching import Stamps, are_unchanged
from erasebench.errors import InputError, Unavailable
from erasebench.evaluation.entanglement import entanglement_warnings
from erasebench.evaluation.loading import Loader
from erasebench.evaluation.machine import environment
from erasebench.evaluation.stages import Stages
from erasebench.files import write_atomically
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint, plain
from erasebench.protocol.libraries import libraries_of
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import DataRecord
from erasebench.results.versioned import parse
from erasebench.results.versions import ENCODING, installed_versions

_TUNING_NOTE = "These are trials of tuning: all three splits are rows of train and holdout."


class Outline(BaseModel):
    record: DataRecord
    #: What a fit's key takes in: the data and its split, what else the method sees, and names.
    origin: list[Any]
    inputs: list[Any]
    names: list[Any]
    task_kind: str | None
    has_vocabulary: bool
    published: dict[str, dict[str, float]]
    #: What the method's result says of the data.
    facts: dict[str, Any]


def outline_of(stages: Stages) -> Outline:
    cell, loaded, split = stages.cell, stages.loaded, stages.split
    settings, dataset, concept, data = cell.settings, cell.dataset, loaded.concept, loaded.data
    source = [PROTOCOL, dataset.cls.name, dataset.revision, cell.concept]
    notes = [*data.notes, *([] if settings.concept else _guessing_note(concept))]
    warnings = entanglement_warnings(stages)
    if cell.withholds_class:
        source.append("unseen")
        warnings = [
            f"Fitted without {concept.classes[loaded.unseen]!r}, whose rows are the queries."
        ]
    if settings.is_tuning:
        source.append("tuning")
        notes.insert(0, _TUNING_NOTE)
    checksum = data.checksum or loaded.content
    record = DataRecord(
        concept=str(cell.concept),
        concept_kind=concept.kind,
        width=data.X.shape[1],
        rows=(len(split.train), len(split.validation), len(split.test)),
        spare_rows=len(split.spare),
        checksum=checksum,
        content=loaded.content,
        table_id=fingerprint(source, checksum, dataset.values, settings.max_rows, settings.profile),
        notes=[*notes, *warnings],
        warnings=warnings,
        guessing=_guessing(concept[split.test[loaded.is_probed[split.test]]]),
        max_rows=settings.max_rows,
        has_behaviour=data.behaviour is not None,
    )
    rows = [array_fingerprint(each) for each in split.parts]
    return Outline(
        record=record,
        origin=[source, loaded.content, rows],
        inputs=plain(stages.inputs()),
        names=plain([(e.classes, e.dimensions) for e in (concept, data.task) if e is not None]),
        task_kind=None if data.task is None else data.task.kind,
        has_vocabulary=data.vocabulary is not None,
        published=plain(data.published),
        facts=stages.facts(),
    )


def _guessing(concept: Concept) -> float:
    """What a probe scores without looking: an accuracy, or a mean squared error."""
    values = concept.values[concept.known]
    if concept.kind == "categorical":
        return float(np.bincount(values).max() / len(values))
    return float(values.var(axis=0).mean())


def _guessing_note(concept: Concept) -> list[str]:
    level = _guessing(concept)
    if concept.kind != "categorical":
        return [f"Guessing the mean has an MSE of {level:.3g}; a probe above that has only failed."]
    is_even = level < 1 / len(concept.classes) + 0.01
    return [] if is_even else [f"Guessing the largest class is right for {level:.1%} of rows."]


class _Memory(BaseModel):
    """Of one dataset. It only saves time, and holds while the files are unchanged."""

    format: Literal[1] = 1
    files: Stamps
    outlines: dict[str, Outline] = {}


class Outlines:
    def __init__(self, out: Path, loader: Loader) -> None:
        self._folder, self._loader = out / ".datasets", loader
        self._memories: dict[Path, _Memory | None] = {}
        self._paths: dict[Component, Path] = {}
        self._unsaved: set[Path] = set()

    def recall(self, cell: Cell) -> Outline | None:
        memory = self._memory(cell.dataset, cell)
        return memory.outlines.get(self._key(cell)) if memory else None

    def remember(self, cell: Cell, outline: Outline) -> None:
        if (memory := self._memory(cell.dataset, cell)) and (key := self._key(cell)):
            memory.outlines[key] = outline
            self._unsaved.add(self._path(cell.dataset, cell))

    def save(self) -> None:
        for path in () if is_dry() else self._unsaved:
            if memory := self._memories[path]:
                with suppress(InputError):
                    write_atomically(path, memory.model_dump_json())

    def _key(self, cell: Cell) -> str:
        """Empty if it cannot be told whether the cell's other datasets have changed."""
        targets = {}
        for name, dataset in cell.finding.targets.items() if cell.finding else ():
            memory = self._memory(dataset, cell)
            if not (memory or self._is_missing(dataset)):
                return ""
            targets[name] = memory and [self._path(dataset, cell).name, memory.files]
        settings, own = cell.settings, cell.finding and cell.finding.embedding.dataset
        split = [cell.seed, settings.max_rows, settings.is_tuning, PROTOCOL, cell.withholds_class]
        method = [bool(cell.method.guide), own, targets, settings.task_keepers]
        return fingerprint(cell.concept, settings.concept, settings.profile, split, method)

    def _is_missing(self, dataset: Component) -> bool:
        with suppress(Unavailable):
            self._loader.file_checksums(dataset)
            return False
        return True

    def _memory(self, dataset: Component, cell: Cell) -> _Memory | None:
        if not _declares_its_files(dataset.cls):
            return None
        if (path := self._path(dataset, cell)) not in self._memories:
            found = None
            with suppress(OSError, InputError):
                found = parse(_Memory, path.read_bytes(), path)
            self._memories[path] = found if found and are_unchanged(found.files) else None
        memory, files = self._memories[path], self._loader.files_read.get(dataset)
        if files is not None and not (memory and memory.files == files):
            self._memories[path] = _Memory(files=files)
        return self._memories[path]

    def _path(self, dataset: Component, cell: Cell) -> Path:
        if dataset not in self._paths:
            machine = environment(cell.settings.device, cell.settings.threads)
            folders = [each and str(each.absolute()) for each in (data_folder(), cache_folder())]
            libraries = installed_versions([*ENCODING, *libraries_of(dataset.cls)])
            name = fingerprint(dataset.version, machine, libraries, folders, str(Path.cwd()))
            self._paths[dataset] = self._folder / name
        return self._paths[dataset]


def _declares_its_files(cls: type) -> bool:
    """Any other dataset may read anything. A base class cannot speak for a later `load`."""
    owner = next(each for each in cls.__mro__ if {"files", "load"} & vars(each).keys())
    return owner is not Dataset and "files" in vars(owner)
