"""Turn cells into jobs: decide for each what is stored, what cannot run, and what is left to do.

A *cell* is one method on one dataset with one seed, and a *job* is the work that is left for it.
A *key* is a hash of all that a fit or a score depends on, and a stored one is reused if its key
matches. A *summary* holds the few facts about a dataset from which the keys are computed. A job's
*stages* are the object that fits its method and scores the fit.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

from erasebench.downloads.folders import data_folder
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable
from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.jobs import Job, stages_of
from erasebench.evaluation.keys import FitKey, ScoreKey, library_versions
from erasebench.evaluation.loader import LoadedData, Loader
from erasebench.evaluation.stages import Stages
from erasebench.evaluation.stored_results import StoredResults
from erasebench.evaluation.summary_cache import SummaryCache
from erasebench.limits import require_room_for_cell
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.results.versions import version_changes


class JobBuilder:
    """A builder of jobs, which gives each job its keys and the results that are stored under them.

    Args:
        loader: Loads the datasets.
        stored: The results of the output folder. Without them, nothing is reused.
        summaries: The folder's cache of data summaries. Without it, every dataset is loaded.
        runs_here: Whether the jobs will run on this machine, and so must fit into its memory.
    """

    def __init__(
        self,
        loader: Loader,
        stored: StoredResults | None = None,
        summaries: SummaryCache | None = None,
        *,
        runs_here: bool = True,
    ) -> None:
        self._loader = loader
        self._stored = stored
        self._summaries = summaries
        self._runs_here = runs_here

    def build_all(self, cells: Sequence[Cell]) -> list[Job]:
        """Return a job for each cell. A job that cannot run is marked as skipped or failed."""
        # This is called only to raise if ERASEBENCH_DATA is wrong. That is the caller's mistake,
        # and must not be recorded as the failure of a cell.
        data_folder()
        return [self._finished_job(cell) or self._job_from_data(cell) for cell in cells]

    def prepare(self, job: Job) -> Stages:
        """Load the job's data, fill the job in, and return its stages. Raise if it cannot run."""
        cell = job.cell
        if cell.concept is None:
            settings = cell.settings
            named = f" named {settings.concept}" if settings.concept else ""
            raise Unavailable(f"The dataset has no {settings.concept_kind} concept{named}.")
        stages_class = stages_of(cell)
        stages = stages_class(cell, stages_class.load(cell, self._loader))
        summary = stages.summarise()
        if self._summaries:
            self._summaries.add(cell, summary)
        self._fill_in(job, summary)
        stages.cell = job.cell  # It may have lost the metrics that do not apply.
        if job.pending:
            if self._runs_here:
                width = summary.record.width
                require_room_for_cell(cell.dataset.label, len(stages.split.rows), width)
            if self._stored:
                self._plan_reuse(job, summary, self._stored)
            job.expected_seconds = _estimate_seconds(job, stages)
        return stages

    def _finished_job(self, cell: Cell) -> Job | None:
        """Return the cell's job if a cached summary shows that it has nothing to do, or None."""
        summary = self._summaries.get(cell) if self._summaries else None
        if summary is None:
            return None
        job = Job(cell)
        try:
            self._fill_in(job, summary)
        except PLUGIN_FAULTS as error:
            job.give_up(error)
        return None if job.pending else job

    def _job_from_data(self, cell: Cell) -> Job:
        """Return the cell's job after loading its data, with any error as its outcome."""
        job = Job(cell)
        try:
            self.prepare(job)
        except PLUGIN_FAULTS as error:
            job.give_up(error)
        return job

    def _fill_in(self, job: Job, summary: DataSummary) -> None:
        """Give the job its keys and its stored scores, and skip the metrics that cannot run."""
        cell = _without_inapplicable_metrics(job.cell, summary)
        stages_class = stages_of(cell)
        method = cell.method
        job.cell = cell
        job.data = summary.record
        job.fit_key = FitKey.of(cell, summary).hash
        job.method_fields = stages_class.describe(cell, summary)
        # A paper's numbers are for the method as published, and not for a variant of it.
        if not (method.tuning or method.curve or method.guide):
            job.published = summary.published.get(method.cls.name, {})
        stages_class.require_applicable(cell, summary)

        job.versions = library_versions(cell, cell.metrics)
        if self._stored:
            job.stored = self._stored.find_result(cell, job.fit_key)
        for metric in cell.metrics:
            try:
                self._look_up_score(job, metric, summary)
            except Unavailable as error:
                job.give_up(error, [metric])

    def _look_up_score(self, job: Job, metric: Component, summary: DataSummary) -> None:
        """Give the job a metric's key and its stored score. Raise if the metric cannot run."""
        reason = _why_inapplicable(metric, summary)
        if reason:
            raise Unavailable(reason)
        if "vocabulary" in metric.cls.needs and job.cell.method.cls.needs_concept:
            raise Unavailable("An oracle cannot erase words whose concept is unknown.")
        assert job.fit_key is not None
        files = self._loader.file_checksums(metric)
        key = ScoreKey.of(job.cell, summary, job.fit_key, metric, files).hash
        job.score_keys[metric.label] = key
        if self._stored and job.stored:
            outcome = self._stored.find_score(job.stored, key)
            if outcome:
                job.reused_scores[metric.label] = outcome

    def _plan_reuse(self, job: Job, summary: DataSummary, stored: StoredResults) -> None:
        """Record in a pending job whether its fit is stored, and which metrics scored it before.

        If the method is fitted again only because its fit is gone or a library changed, the metrics
        of earlier runs are scored again too. If its code or data changed, they are dropped.
        """
        job.max_fit_bytes = stored.fits.budget
        if job.stored and job.stored.output:
            job.has_fit = stored.fits.has(job.fit_key, job.stored.output)
        last = stored.last_result(job.cell)
        if last is None:
            return
        job.upgrades = version_changes(last.versions, job.versions)
        if last.fit_key != job.fit_key and not job.upgrades:
            return
        for metric in stored.earlier_metrics(job.cell, last):
            with suppress(Unavailable):
                self._look_up_score(job, metric, summary)
                job.earlier_metrics += (metric,)
        job.versions = library_versions(job.cell, job.cell.metrics + job.earlier_metrics)


def load_job_data(job: Job, loader: Loader) -> LoadedData | None:
    """Return the data that the job's keys were made from, and load it again if need be.

    If that fails or gives other data, record the failure in the job and return None.
    """
    try:
        loaded = stages_of(job.cell).load(job.cell, loader)
        if job.data is None or loaded.content != job.data.content:
            raise InputError("The dataset gave other data when loaded again. Seed what it draws.")
    except PLUGIN_FAULTS as error:
        job.give_up(error)
        return None
    return loaded


def _without_inapplicable_metrics(cell: Cell, summary: DataSummary) -> Cell:
    """Return the cell without the metrics that do not apply to its data, unless none would be left.

    Metrics that the user named stay, so that they are reported as skipped.
    """
    applicable = tuple(metric for metric in cell.metrics if not _why_inapplicable(metric, summary))
    if cell.settings.metrics_named or not applicable:
        return cell
    return replace(cell, metrics=applicable)


def _why_inapplicable(metric: Component, summary: DataSummary) -> str:
    """Return why a metric does not apply to a dataset, or an empty string if it does."""
    dataset_has = {
        "task": summary.task_kind is not None,
        "vocabulary": summary.has_vocabulary,
        "behaviour": summary.record.has_behaviour,
        "twins": summary.has_twins,
    }
    for need in metric.cls.needs:
        if not dataset_has[need]:
            lacking = need if need == "twins" else f"a {need}"
            return f"It needs {lacking}, and the dataset has none."
    if "task" in metric.cls.needs and summary.task_kind not in metric.cls.task_kinds:
        return f"It takes no {summary.task_kind} task."
    if summary.record.concept_kind not in metric.cls.concept_kinds:
        return f"It takes no {summary.record.concept_kind} concept."
    return ""


def _estimate_seconds(job: Job, stages: Stages) -> float:
    """Estimate how long the job will take on one core, to order the jobs and to show progress.

    The metrics and the attackers each have a rough cost in seconds: a fixed time, a time for each
    row, and a time for each number in the rows. A metric's `panel` holds its attackers, and a
    dataset's `behaviour` runs the model whose states the rows are.
    """
    n_train = len(stages.split.train)
    width = stages.loaded.data.X.shape[1]
    metrics = job.pending if job.has_fit else [*job.cell.metrics, *job.earlier_metrics]

    seconds: float = 0.2 + n_train * (4e-5 + 3e-7 * width)
    if any(metric.panel for metric in metrics):
        n_attacked = n_train + len(stages.split.spare)
        seconds += 1 + n_attacked * (1.1e-3 + 5e-6 * width)
        # Boosted trees are grown for each dimension or class, and their time goes by the columns.
        concept = stages.loaded.concept
        n_models = len(concept.classes) if len(concept.classes) > 2 else prod(concept.shape[1:])
        seconds += 7e-3 * n_models * width
    if any("behaviour" in metric.cls.needs for metric in metrics):
        seconds += getattr(stages.loaded.data.behaviour, "expected_seconds", 0)
    if not job.has_fit:
        seconds += stages.expected_seconds()
    return seconds
