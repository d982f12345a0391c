"""A job: one cell, with what is already stored for it and what running it has produced.

A cell is one method on one dataset with one seed. Its result never mixes the scores of two fits.
So if the method must be fitted again, the stored scores are dropped, and all are computed anew.

A `Component` is a plugin, such as a metric, with its parameters. Its *label* is its name with the
parameters that the user gave, as in `kram:epochs=50`.
"""

import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from erasebench.errors import Unavailable, Undefined, describe
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.evaluation.finder_stages import FinderStages
from erasebench.evaluation.job_state import JobState
from erasebench.evaluation.machine import environment
from erasebench.evaluation.stages import MethodFields, Stages
from erasebench.evaluation.unseen_class_stages import UnseenClassStages
from erasebench.planning.cell import Cell, FinderCell, UnseenClassCell
from erasebench.planning.components import Component
from erasebench.results.fits import StoredFit
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import DataRecord, DatasetRecord, Entrant, Outcome, Result, Score
from erasebench.results.versions import updated_versions

_STAGES: dict[type[Cell], type[Stages]] = {
    Cell: EraserStages,
    UnseenClassCell: UnseenClassStages,
    FinderCell: FinderStages,
}


def stages_of(cell: Cell) -> type[Stages]:
    """Return the class that fits and scores this sort of cell."""
    return _STAGES[type(cell)]


@dataclass
class Job:
    """The work that is left for one cell. The data is passed separately when the job runs."""

    cell: Cell

    # These are known once the data has been summarised.
    #: The result's description of the data and its split.
    data: DataRecord | None = None
    #: The result's description of the eraser or finder.
    method_fields: MethodFields | None = None
    #: A paper's numbers for this method on this dataset, by the metric's label.
    published: Mapping[str, float] = field(default_factory=dict)
    #: The hash of all that the fit depends on.
    fit_key: str | None = None
    #: The hash of all that each score depends on, by the metric's label.
    score_keys: dict[str, str] = field(default_factory=dict)
    #: The versions of the libraries in those keys. The job may only run where they are installed.
    versions: dict[str, str] = field(default_factory=dict)

    # These say what the output folder already has.
    #: A stored result with the same fit key.
    stored: Result | None = None
    #: The stored scores of that result's fit whose keys still match, by the metric's label.
    reused_scores: dict[str, Outcome] = field(default_factory=dict)
    #: Metrics that the cell was scored with earlier, and that this run does not ask for.
    earlier_metrics: tuple[Component, ...] = ()
    #: The libraries that changed since the cell's last result, as in "torch 2.8 to 2.9".
    upgrades: list[str] = field(default_factory=list)
    #: Whether the fit behind `stored` is on disk, so that metrics can be scored without fitting.
    has_fit: bool = False

    # These concern the run itself.
    #: A rough estimate of how long the job takes on one core.
    expected_seconds: float = 0.0
    #: Before the job runs, the stored fit to score from. Afterwards, a new fit to store, if any.
    fit: StoredFit | None = None
    #: A new fit that is larger than this is not kept.
    max_fit_bytes: float = 0.0
    state: JobState = field(default_factory=JobState)

    @property
    def metrics(self) -> tuple[Component, ...]:
        """The metrics that the result will hold. After a new fit they include the earlier ones."""
        if self.state.new_output:
            return self.cell.metrics + self.earlier_metrics
        return self.cell.metrics

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """The outcomes so far, by the metric's label. After a new fit no stored one counts."""
        if self.state.new_output:
            return self.state.outcomes
        return self.reused_scores | self.state.outcomes

    @property
    def pending(self) -> list[Component]:
        """The metrics that have no outcome yet."""
        outcomes = self.outcomes
        return [metric for metric in self.metrics if metric.label not in outcomes]

    @property
    def has_scores(self) -> bool:
        """Whether a result with the same fit key is stored, and has at least one final score.

        A score is final if it has a value, or is undefined for the fit's output.
        """
        return self.stored is not None and any(score.is_final for score in self.stored.scores)

    def give_up(self, error: BaseException, metrics: Iterable[Component] | None = None) -> None:
        """Record an error as the outcome of these metrics, or by default of all pending ones.

        `Unavailable` counts as a skip, and any other error as a failure.
        """
        if isinstance(error, Unavailable):
            outcome = Outcome(
                status="skipped", reason=describe(error), undefined=isinstance(error, Undefined)
            )
        else:
            outcome = Outcome(status="failed", reason=describe(error))
            self.state.traceback += "".join(traceback.format_exception(error))
        for metric in metrics or self.pending:
            self.state.outcomes[metric.label] = outcome

    def result(self) -> Result:
        """Return the result to store. Every metric must have an outcome by now."""
        cell = self.cell
        state = self.state
        # Unless the method was fitted anew, the facts about the fit come from the stored result.
        reused_result = None if state.new_output else self.stored
        has_new_scores = any(outcome.is_final for outcome in state.outcomes.values())
        finished = datetime.now(UTC).isoformat()
        if reused_result and not has_new_scores:
            finished = reused_result.finished

        method_fields = self.method_fields or stages_of(cell).describe(cell)
        return Result(
            **method_fields,
            suite=cell.settings.suite,
            suite_role=cell.settings.suite_role,
            profile=cell.settings.profile,
            protocol=PROTOCOL,
            dataset=self._dataset_record(),
            seed=cell.seed,
            data=self.data,
            fit_key=self.fit_key,
            output=reused_result.output if reused_result else state.new_output,
            scores=[self._score_record(metric) for metric in self.metrics],
            resized_to=cell.settings.resized_to,
            missing_attackers=cell.settings.missing_attackers,
            same_space=reused_result.same_space if reused_result else state.same_space,
            saved_bytes=reused_result.saved_bytes if reused_result else state.saved_bytes,
            environment=self._environment(reused_result),
            finished=finished,
        )

    def _dataset_record(self) -> DatasetRecord:
        """Return all that a table needs to know about the dataset's plugin."""
        dataset = self.cell.dataset
        fields = dataset.cited_fields()
        fields["label"] = self.cell.dataset_label
        origin = str(dataset.cls.source or dataset.cls.name)
        return DatasetRecord(**fields, modality=dataset.cls.modality, origin=origin)

    def _environment(self, reused_result: Result | None) -> dict[str, Any]:
        """Return the hardware that computed the fit, and the versions of the cell's libraries."""
        machine = reused_result.environment if reused_result else self.state.environment
        if not machine:
            machine = environment(self.cell.settings.device, self.cell.settings.threads)
        return machine | {"versions": updated_versions(machine.get("versions", {}), self.versions)}

    def _score_record(self, metric: Component) -> Score:
        """Return a metric's outcome with all that a table needs to know about the metric."""
        return Score(
            **metric.entrant_fields(),
            **self.outcomes[metric.label].model_dump(),
            key=self.score_keys.get(metric.label),
            heading=metric.label_with_name(metric.cls.heading),
            higher_is_better=metric.cls.higher_is_better,
            number_format=metric.cls.number_format,
            is_timing=bool(metric.cls.is_timing),
            published=self.published.get(metric.label),
            panel=[Entrant(**attacker.entrant_fields()) for attacker in metric.panel],
        )
