"""Decide for each cell what is stored, what cannot run, and what is left to do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept
from erasebench.downloads.data_file import obtain, sha256_of
from erasebench.downloads.folders import data_folder
from erasebench.errors import PLUGIN_FAULTS, Unavailable
from erasebench.evaluation.jobs import Job
from erasebench.evaluation.loading import Loaded, Loader, require_groups
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import array_fingerprint, fingerprint
from erasebench.results.result import DataRecord, Outcome, Result

# Raise this with any change to splits, seeds or a built-in metric's meaning. Stored results are
# then neither reused nor put in one table with new ones.
PROTOCOL = 1
_TUNING_NOTE = "These are trials of tuning: all three splits are rows of train and holdout."


class Survey:
    def __init__(self, stored: Iterable[Result], loader: Loader, *, runs_here: bool = True):
        self._loader, self._runs_here = loader, runs_here
        self._checksums: dict[Component, list[str] | Unavailable] = {}
        # By content, so that a score is found under any suite, profile or label.
        self._stored: dict[str | None, list[Result]] = defaultdict(list)
        for result in stored:
            self._stored[result.fit_key].append(result)

    def jobs(self, cells: Sequence[Cell]) -> list[Job]:
        data_folder()  # A wrong setting is the caller's mistake, and no cell's.
        jobs = [Job(cell) for cell in cells]
        for _, group in groupby(jobs, lambda job: job.cell.dataset):
            self._survey_dataset(list(group))
        return jobs

    def _survey_dataset(self, jobs: list[Job]) -> None:
        cell = jobs[0].cell
        try:
            if cell.concept is None:
                named = f" named {cell.settings.concept}" * bool(cell.settings.concept)
                raise Unavailable(
                    f"The dataset has no {cell.settings.concept_kind} concept{named}."
                )
            self._file_checksums(cell.dataset)
            loaded = self._loader.load(cell)
        except PLUGIN_FAULTS as error:
            for job in jobs:
                job.give_up(job.pending, error)
            return
        for job in jobs:
            try:
                self._survey_cell(job, loaded)
            except PLUGIN_FAULTS as error:
                job.give_up(job.pending, error)

    def _survey_cell(self, job: Job, loaded: Loaded) -> None:
        cell, settings, split = job.cell, job.cell.settings, loaded.split(job.cell)
        checksum, width = loaded.data.checksum or loaded.content, loaded.data.X.shape[1]
        source = (PROTOCOL, cell.dataset.cls.name, cell.concept, *["tuning"] * settings.is_tuning)
        job.data = DataRecord(
            concept=str(cell.concept),
            concept_kind=loaded.concept.kind,
            width=width,
            rows=(len(split.train), len(split.holdout), len(split.test)),
            checksum=checksum,
            content=loaded.content,
            table_id=fingerprint(
                source, checksum, cell.dataset.parameters, settings.max_rows, settings.profile
            ),
            notes=[
                *[_TUNING_NOTE] * settings.is_tuning,
                *loaded.data.notes,
                *([] if settings.concept else _guessing_note(loaded.concept)),
            ],
            guessing=_guessing(loaded.concept[split.test]),
            max_rows=settings.max_rows,
        )
        job.fit_key = fingerprint(
            source,
            loaded.content,
            [array_fingerprint(rows) for rows in split],
            cell.eraser.version,
            cell.seed,
            settings.device,
            settings.threads,
        )
        if cell.finding or cell.guide:
            job.fit_key = fingerprint(job.fit_key, self._finder_inputs(job, loaded, split.train))
        if not (cell.eraser.tuning or cell.eraser.curve or cell.guide):
            job.published = loaded.data.published.get(cell.eraser.cls.name, {})
        applicable = tuple(metric for metric in cell.metrics if not _misfit(metric, loaded))
        if applicable and not settings.metrics_named:
            job.cell = replace(cell, metrics=applicable)
        require_fitting_eraser(cell, loaded)
        for metric in job.cell.metrics:
            try:
                _require_fitting_metric(metric, cell, loaded)
                key = fingerprint(job.fit_key, metric.version, self._file_checksums(metric))
            except Unavailable as error:
                job.give_up([metric], error)
            else:
                job.metric_keys[metric.label] = key
                self._reuse(job, metric.label, key)
        if job.pending:
            if self._runs_here:
                require_room_for_cell(cell.dataset.label, len(split.rows), width)
            job.reused = None
            scoring = 0.2 + len(split.train) * (4e-5 + 3e-7 * width)
            if any(metric.panel for metric in job.pending):
                scoring += 0.5 + len(split.train) * (5e-4 + 2e-6 * width)
            if cell.finding:
                job.expected_seconds = scoring
            else:
                eraser = cell.eraser.make(random_state=0, device=settings.device)
                job.expected_seconds = eraser.expected_seconds(len(split.train), width) + scoring

    def _finder_inputs(self, job: Job, loaded: Loaded, train: Array) -> list[object]:
        """What a finder sees or is scored on, beyond what an eraser does."""
        concept, encoder = loaded.concept, loaded.data.encoder
        inputs: list[object] = [concept.dimensions, concept.classes, encoder and encoder.checksum]
        if job.cell.finding:
            require_groups(concept)
            shares = concept.values[train].mean(axis=0).tolist()
            job.shares = dict(zip(concept.dimensions, shares, strict=True))
            test_sets = self._loader.test_sets(job.cell)
            inputs += [
                job.cell.finding.embedding.dataset,
                {n: e.content for n, e in test_sets.items()},
            ]
        return inputs

    def _reuse(self, job: Job, label: str, key: str) -> None:
        for result in self._stored[job.fit_key]:
            for score in result.scores:
                if score.key == key and score.is_final:
                    job.outcomes[label] = Outcome(**score.model_dump())
                    job.reused = result
                    return

    def _file_checksums(self, owner: Component) -> list[str]:
        """Get a component's files. A download that fails is not tried again for every cell."""
        if owner not in self._checksums:
            try:
                files = [file for file in owner.cls.files if not file.optional]
                paths = [obtain(file, owner.cls.name) for file in files]
                self._checksums[owner] = [sha256_of(path) for path in paths]
            except Unavailable as error:
                self._checksums[owner] = error
        checksums = self._checksums[owner]
        if isinstance(checksums, Unavailable):
            raise checksums
        return checksums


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


def require_fitting_eraser(cell: Cell, loaded: Loaded) -> None:
    cls = cell.eraser.cls
    if cell.guide:
        if "vector" not in cls.concept_kinds or cls.needs_concept:
            raise Unavailable("Only an eraser of vector concepts, and no oracle, takes a finder's.")
    elif not cell.finding and (reason := _wrong_kind(cell.eraser, loaded)):
        raise Unavailable(reason)
    finder = cell.guide.finder if cell.guide else cell.eraser
    if (cls.needs_task or finder.cls.needs_task) and loaded.data.task is None:
        raise Unavailable("It fits on task labels, and the dataset has no task.")
    if finder.labels and finder.labels > len(loaded.split(cell).train):
        raise Unavailable("The dataset has fewer training rows than the number of labels.")


def _require_fitting_metric(metric: Component, cell: Cell, loaded: Loaded) -> None:
    if reason := _misfit(metric, loaded):
        raise Unavailable(reason)
    if "vocabulary" in metric.cls.needs and cell.eraser.cls.needs_concept:
        raise Unavailable("An oracle cannot erase words whose concept is unknown.")


def _misfit(metric: Component, loaded: Loaded) -> str:
    """Why a metric does not apply to a dataset, if it does not."""
    for need in metric.cls.needs:
        if getattr(loaded.data, need) is None:
            return f"It needs a {need}, and the dataset has none."
    task = loaded.data.task
    if "task" in metric.cls.needs and task is not None and task.kind not in metric.cls.task_kinds:
        return f"It takes no {task.kind} task."
    return _wrong_kind(metric, loaded)


def _wrong_kind(component: Component, loaded: Loaded) -> str:
    kind = loaded.concept.kind
    return "" if kind in component.cls.concept_kinds else f"It takes no {kind} concept."
