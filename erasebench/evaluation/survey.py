"""Decide for each cell what is stored, what cannot run, and what is left to do."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, replace

import numpy as np

from erasebench.contracts.concept import Concept
from erasebench.downloads.folders import data_folder
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.evaluation.reuse import Reusable
from erasebench.evaluation.stages import Stages
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import Key, array_fingerprint, fingerprint
from erasebench.results.result import DataRecord

_TUNING_NOTE = "These are trials of tuning: all three splits are rows of train and holdout."


class Survey:
    def __init__(self, loader: Loader, reusable: Reusable | None = None, *, runs_here: bool = True):
        self._loader, self._reusable, self._runs_here = loader, reusable, runs_here

    def jobs(self, cells: Sequence[Cell]) -> list[Job]:
        data_folder()  # A wrong setting is the caller's mistake, and no cell's.
        jobs = [Job(cell) for cell in cells]
        for job in jobs:
            try:
                self.prepare(job)
            except PLUGIN_FAULTS as error:
                job.give_up(error)
        return jobs

    def prepare(self, job: Job) -> Stages:
        """Fill in the job. It raises if the whole cell cannot run."""
        cell, settings = job.cell, job.cell.settings
        if cell.concept is None:
            named = f" named {settings.concept}" if settings.concept else ""
            raise Unavailable(f"The dataset has no {settings.concept_kind} concept{named}.")
        loaded = stages_of(cell).load(cell, self._loader)
        applicable = tuple(metric for metric in cell.metrics if not _misfit(metric, loaded))
        if applicable and not settings.metrics_named:
            job.cell = cell = replace(cell, metrics=applicable)
        stages = stages_of(cell)(cell, loaded)
        job.data, key = _identified(stages)
        job.described, job.fit_key = stages.describe(cell, stages), key.now
        if not (cell.method.tuning or cell.method.curve or cell.method.guide):
            job.published = loaded.data.published.get(cell.method.cls.name, {})
        stages.require_applicable()
        if self._reusable:
            job.stored = self._reusable.result(cell, key, loaded.concept.dimensions)
        for metric in cell.metrics:
            try:
                self._look_up(job, metric, loaded)
            except Unavailable as error:
                job.give_up(error, [metric])
        if job.pending:
            self._expect(job, stages)
        return stages

    def _look_up(self, job: Job, metric: Component, loaded: Loaded) -> None:
        if reason := _misfit(metric, loaded):
            raise Unavailable(reason)
        if "vocabulary" in metric.cls.needs and job.cell.method.cls.needs_concept:
            raise Unavailable("An oracle cannot erase words whose concept is unknown.")
        fit = Key(job.fit_key, job.stored and (job.stored.released_key or job.stored.fit_key))
        key = Key.of(fit, metric.version, self._loader.file_checksums(metric))
        if effort := job.cell.settings.effort:
            sharing = job.cell.dataset.cls.classes_share_axes
            key = key.also(astuple(effort) if metric.panel else sharing)
        job.metric_keys[metric.label] = key.now
        if self._reusable and job.stored and (found := self._reusable.outcome(job.stored, key)):
            job.earned[metric.label] = found

    def _expect(self, job: Job, stages: Stages) -> None:
        rows, width = len(stages.split.train), stages.loaded.data.X.shape[1]
        if self._runs_here:
            require_room_for_cell(job.cell.dataset.label, len(stages.split.rows), width)
        if self._reusable:
            job.fit_bytes = self._reusable.fits.budget
            output = job.stored.output if job.stored else None
            job.has_fit = bool(output) and self._reusable.fits.has(job.fit_key, output)
            for metric in self._reusable.other_metrics(job.cell, job.stored):
                with suppress(Unavailable):
                    self._look_up(job, metric, stages.loaded)
                    job.others += (metric,)
        job.expected_seconds = 0.2 + rows * (4e-5 + 3e-7 * width)
        scored: Iterable[Component] = job.pending if job.has_fit else job.cell.metrics + job.others
        if any(metric.panel for metric in scored):
            job.expected_seconds += 0.5 + (rows + len(stages.split.spare)) * (5e-4 + 2e-6 * width)
        job.expected_seconds += 0 if job.has_fit else stages.expected_seconds()


def reloaded(job: Job, loader: Loader) -> Loaded | None:
    """The data that its keys were made from. If that cannot be had, the job is settled."""
    try:
        loaded = stages_of(job.cell).load(job.cell, loader)
        if job.data is None or loaded.content != job.data.content:
            raise InputError("The dataset gave other data when loaded again. Seed what it draws.")
    except PLUGIN_FAULTS as error:
        job.give_up(error)
        return None
    return loaded


def _identified(stages: Stages) -> tuple[DataRecord, Key]:
    """What a result records of its data, and the key of its fit."""
    cell, loaded, split = stages.cell, stages.loaded, stages.split
    settings, dataset, concept = cell.settings, cell.dataset, loaded.concept
    source = [settings.protocol.number, dataset.cls.name, cell.concept]
    notes = [*loaded.data.notes, *([] if settings.concept else _guessing_note(concept))]
    if settings.is_tuning:
        source.append("tuning")
        notes.insert(0, _TUNING_NOTE)
    if dataset.revision != 1:
        source.append(dataset.revision)
    checksum = loaded.data.checksum or loaded.content
    record = DataRecord(
        concept=str(cell.concept),
        concept_kind=concept.kind,
        width=loaded.data.X.shape[1],
        rows=(len(split.train), len(split.holdout), len(split.test)),
        spare_rows=len(split.spare),
        checksum=checksum,
        content=loaded.content,
        table_id=fingerprint(source, checksum, dataset.values, settings.max_rows, settings.profile),
        notes=notes,
        guessing=_guessing(concept[split.test]),
        max_rows=settings.max_rows,
    )
    rows = [array_fingerprint(each) for each in (*split, split.spare) if len(each)]
    machine = (settings.device, settings.threads)
    key = Key.of(source, loaded.content, rows, cell.method.version, cell.seed, *machine)
    key = Key.of(key, inputs) if (inputs := stages.inputs()) else key
    # Plugins see names too, and scores carry them.
    labels = (concept, loaded.data.task)
    return record, key.also([(e.classes, e.dimensions) for e in labels if e is not None])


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


def _misfit(metric: Component, loaded: Loaded) -> str:
    """Why a metric does not apply to a dataset, if it does not."""
    for need in metric.cls.needs:
        if getattr(loaded.data, need) is None:
            return f"It needs a {need}, and the dataset has none."
    task, kind = loaded.data.task, loaded.concept.kind
    if "task" in metric.cls.needs and task is not None and task.kind not in metric.cls.task_kinds:
        return f"It takes no {task.kind} task."
    return "" if kind in metric.cls.concept_kinds else f"It takes no {kind} concept."
