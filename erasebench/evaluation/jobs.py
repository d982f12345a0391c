"""A job is a cell with its keys, and with whatever is known of it without fitting."""

import traceback
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from erasebench.contracts.eraser import Eraser
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, Undefined, describe
from erasebench.evaluation.loading import Loaded, Loader
from erasebench.evaluation.machine import environment
from erasebench.execution.messages import Report
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.protocol.fingerprints import plain
from erasebench.results.result import (
    DataRecord,
    Entrant,
    EraserRecord,
    FindingRecord,
    Outcome,
    Result,
    Score,
)


@dataclass
class Job:
    """It holds no arrays: whoever runs it is handed the data."""

    cell: Cell
    data: DataRecord | None = None
    fit_key: str | None = None
    #: Keys and outcomes, by the metric's label.
    metric_keys: dict[str, str] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    published: Mapping[str, float] = field(default_factory=dict)
    #: The stored result that scores were taken from.
    reused: Result | None = None
    traceback: str = ""
    expected_seconds: float = 0.0
    same_space: bool | None = None
    #: For a finder: each group's share of the training rows.
    shares: dict[str, float] = field(default_factory=dict)
    #: From the worker, if one ran it.
    report: Report | None = None

    @property
    def pending(self) -> list[Component]:
        """The metrics that still need a fitted eraser."""
        return [metric for metric in self.cell.metrics if metric.label not in self.outcomes]

    def give_up(self, metrics: list[Component], error: BaseException) -> None:
        """Settle these metrics: skipped if something is unavailable, otherwise failed."""
        if isinstance(error, Unavailable):
            outcome = Outcome(
                status="skipped", reason=describe(error), undefined=isinstance(error, Undefined)
            )
        else:
            outcome = Outcome(status="failed", reason=describe(error))
            self.traceback += "".join(traceback.format_exception(error))
        self.outcomes |= {metric.label: outcome for metric in metrics}

    def take(self, report: Report) -> "Job":
        """Settle it with what a worker found. Metrics that it did not reach have failed."""
        self.report, self.same_space = report, report.same_space
        self.outcomes |= report.outcomes
        self.traceback = report.traceback or self.traceback
        if self.pending:
            self.give_up(self.pending, InputError(report.fault))
        for warning in report.warnings:
            warnings.warn(warning, stacklevel=1)
        return self

    def reload(self, loader: Loader) -> Loaded | None:
        """The data that its keys were made from. If that cannot be had, the job is settled."""
        try:
            loaded = loader.load(self.cell)
            if self.data is None or loaded.content != self.data.content:
                raise InputError(
                    "The dataset gave other data when loaded again. Seed what it draws."
                )
        except PLUGIN_FAULTS as error:
            self.give_up(self.pending, error)
            return None
        return (
            replace(loaded, test_sets=loader.test_sets(self.cell)) if self.cell.finding else loaded
        )

    def result(self) -> Result:
        cell, settings, reused = self.cell, self.cell.settings, self.reused
        ran_on = reused.environment if reused else self.report and self.report.environment
        return Result(
            suite=settings.suite,
            profile=settings.profile,
            dataset=Entrant(**_entrant(cell.dataset)),
            eraser=self._eraser(),
            finding=self._finding(),
            seed=cell.seed,
            data=self.data,
            fit_key=self.fit_key,
            scores=[self._score(metric) for metric in cell.metrics],
            ranking=None if cell.finding else settings.ranking,
            resized_to=settings.max_rows if settings.is_resized else None,
            same_space=reused.same_space if reused else self.same_space,
            environment=ran_on or environment(settings.device, settings.threads),
            finished=reused.finished if reused else datetime.now(UTC).isoformat(),
        )

    def _eraser(self) -> EraserRecord:
        eraser = self.cell.eraser
        cls = Eraser if self.cell.finding else eraser.cls  # A finder has the defaults.
        return EraserRecord(
            **_entrant(eraser),
            needs_concept=cls.needs_concept,
            needs_task=eraser.cls.needs_task,
            is_control=cls.is_control,
            tuning=eraser.tuning,
            curve=eraser.curve,
            family=str(cls.method_family),
            remark=eraser.remark,
            shown_as=eraser.shown(cls.shown_as.get(self.cell.settings.concept_kind)),
        )

    def _finding(self) -> FindingRecord | None:
        finder = self.cell.eraser
        if self.cell.finding is None:
            return None
        return FindingRecord(
            **asdict(self.cell.finding.embedding),
            finder=finder.label.replace(f"@{finder.labels}", "", 1),
            labels=finder.labels,
            needs_labels=finder.cls.needs_labels,
            shares=self.shares,
            published=dict(self.published),
        )

    def _score(self, metric: Component) -> Score:
        return Score(
            **_entrant(metric),
            **self.outcomes[metric.label].model_dump(),
            key=self.metric_keys.get(metric.label),
            heading=metric.shown(metric.cls.heading),
            higher_is_better=metric.cls.higher_is_better,
            number_format=metric.cls.number_format,
            published=self.published.get(metric.label),
            panel=[Entrant(**_entrant(attacker)) for attacker in metric.panel],
        )


def _entrant(component: Component) -> dict[str, Any]:
    return {
        "name": component.cls.name,
        "label": component.label,
        "parameters": plain(component.parameters),
        "version": component.version,
        "position": component.position,
    }
