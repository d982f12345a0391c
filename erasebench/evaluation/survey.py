"""Decide for each cell what is stored, what cannot run, and what is left to do."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from erasebench.downloads.folders import data_folder
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.evaluation.outlines import Outline, Outlines, outline_of
from erasebench.evaluation.reuse import Reusable
from erasebench.evaluation.stages import Stages
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import fingerprint
from erasebench.protocol.libraries import libraries_of
from erasebench.results.versions import BASE, changes_since, installed_versions


class Survey:
    def __init__(
        self,
        loader: Loader,
        reusable: Reusable | None = None,
        outlines: Outlines | None = None,
        *,
        runs_here: bool = True,
    ):
        self._loader, self._reusable, self._runs_here = loader, reusable, runs_here
        self._outlines = outlines

    def jobs(self, cells: Sequence[Cell]) -> list[Job]:
        data_folder()  # A wrong setting is the caller's mistake, and no cell's.
        return [self._recalled(cell) or _tried(Job(cell), self.prepare) for cell in cells]

    def _recalled(self, cell: Cell) -> Job | None:
        """Its job, if it can be seen without the data that nothing is left to do."""
        if outline := self._outlines and self._outlines.recall(cell):
            job = _tried(Job(cell), lambda job: self._fill_in(job, outline))
            return None if job.pending else job
        return None

    def prepare(self, job: Job) -> Stages:
        """Fill in the job. It raises if the whole cell cannot run."""
        cell, settings, sort = job.cell, job.cell.settings, stages_of(job.cell)
        if cell.concept is None:
            named = f" named {settings.concept}" if settings.concept else ""
            raise Unavailable(f"The dataset has no {settings.concept_kind} concept{named}.")
        stages = sort(cell, sort.load(cell, self._loader))
        outline = outline_of(stages)
        if self._outlines:
            self._outlines.remember(cell, outline)
        self._fill_in(job, outline)
        stages.cell = job.cell
        if job.pending:
            self._expect(job, stages, outline)
        return stages

    def _fill_in(self, job: Job, outline: Outline) -> None:
        cell, settings, sort = job.cell, job.cell.settings, stages_of(job.cell)
        applicable = tuple(metric for metric in cell.metrics if not _misfit(metric, outline))
        if applicable and not settings.metrics_named:
            job.cell = cell = replace(cell, metrics=applicable)
        machine = (settings.device, settings.threads)
        # Plugins see names too, and scores carry them.
        data = (outline.origin, outline.inputs, outline.names)
        key = fingerprint(data, cell.method.version, cell.seed, machine)
        job.data, job.fit_key = outline.record, key
        job.described = sort.describe(cell, **outline.facts)
        if not (cell.method.tuning or cell.method.curve or cell.method.guide):
            job.published = outline.published.get(cell.method.cls.name, {})
        sort.require_applicable(cell, outline.record, has_task=bool(outline.task_kind))
        if self._reusable:
            job.stored = self._reusable.result(cell, key)
        for metric in cell.metrics:
            try:
                self._look_up(job, metric, outline)
            except Unavailable as error:
                job.give_up(error, [metric])

    def _look_up(self, job: Job, metric: Component, outline: Outline) -> None:
        if reason := _misfit(metric, outline):
            raise Unavailable(reason)
        if "vocabulary" in metric.cls.needs and job.cell.method.cls.needs_concept:
            raise Unavailable("An oracle cannot erase words whose concept is unknown.")
        dataset = job.cell.dataset
        inputs = [self._loader.file_checksums(metric), dataset.cls.classes_share_axes]
        if "behaviour" in metric.cls.needs:  # No hash of the rows covers what the model is asked.
            inputs += [dataset.version, outline.record.checksum]
        key = job.metric_keys[metric.label] = fingerprint(job.fit_key, metric.version, inputs)
        if self._reusable and job.stored and (found := self._reusable.outcome(job.stored, key)):
            job.earned[metric.label] = found

    def _expect(self, job: Job, stages: Stages, outline: Outline) -> None:
        rows, width = len(stages.split.train), stages.loaded.data.X.shape[1]
        if self._runs_here:
            require_room_for_cell(job.cell.dataset.label, len(stages.split.rows), width)
        if self._reusable:
            job.fit_bytes = self._reusable.fits.budget
            output = job.stored.output if job.stored else None
            job.has_fit = bool(output) and self._reusable.fits.has(job.fit_key, output)
            if own := self._reusable.own_result(job.cell, job.fit_key):
                job.upgrades = changes_since(own.versions)
                for metric in self._reusable.other_metrics(job.cell, own):
                    with suppress(Unavailable):
                        self._look_up(job, metric, outline)
                        job.others += (metric,)
        job.versions = _versions_for(job)
        job.expected_seconds = 0.2 + rows * (4e-5 + 3e-7 * width)
        scored: Iterable[Component] = job.pending if job.has_fit else job.cell.metrics + job.others
        if any(metric.panel for metric in scored):
            job.expected_seconds += 1 + (rows + len(stages.split.spare)) * (1.1e-3 + 5e-6 * width)
        if any("behaviour" in metric.cls.needs for metric in scored):
            job.expected_seconds += getattr(stages.loaded.data.behaviour, "expected_seconds", 0)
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


def _versions_for(job: Job) -> dict[str, str]:
    """Return the versions of the libraries that will compute the job's fit and scores."""
    metrics = (*job.cell.metrics, *job.others)
    plugins = [helper for part in (job.cell.method, *metrics) for helper in part.with_helpers()]
    # Otherwise a dataset counts by the data that it gave, whatever made that.
    if any("behaviour" in metric.cls.needs for metric in metrics):
        plugins.append(job.cell.dataset)
    imported = {name for plugin in plugins for name in libraries_of(plugin.cls)}
    return installed_versions([*BASE, *sorted(imported)])


def _tried(job: Job, step: Callable[[Job], object]) -> Job:
    try:
        step(job)
    except PLUGIN_FAULTS as error:
        job.give_up(error)
    return job


def _misfit(metric: Component, outline: Outline) -> str:
    """Why a metric does not apply to a dataset, if it does not."""
    task, kind = outline.task_kind, outline.record.concept_kind
    has = {"task": task, "vocabulary": outline.has_vocabulary}
    has["behaviour"] = outline.record.has_behaviour
    for need in metric.cls.needs:
        if not has[need]:
            return f"It needs a {need}, and the dataset has none."
    if "task" in metric.cls.needs and task not in metric.cls.task_kinds:
        return f"It takes no {task} task."
    return "" if kind in metric.cls.concept_kinds else f"It takes no {kind} concept."
