"""A job is a cell with its keys, and with whatever is known of it without fitting."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, Undefined, describe
from erasebench.running.fingerprints import plain
from erasebench.running.loading import Loaded, Loader
from erasebench.running.machine import environment
from erasebench.running.plan import Cell, Component
from erasebench.running.results import DataRecord, Entrant, EraserRecord, Outcome, Result, Score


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
        return loaded

    def result(self) -> Result:
        cell, settings, reused = self.cell, self.cell.settings, self.reused
        return Result(
            suite=settings.suite,
            profile=settings.profile,
            dataset=Entrant(**_entrant(cell.dataset)),
            eraser=EraserRecord(
                **_entrant(cell.eraser),
                needs_concept=cell.eraser.cls.needs_concept,
                needs_task=cell.eraser.cls.needs_task,
                is_control=cell.eraser.cls.is_control,
                shown_as=cell.eraser.shown(cell.eraser.cls.shown_as.get(settings.concept_kind)),
            ),
            seed=cell.seed,
            data=self.data,
            fit_key=self.fit_key,
            scores=[self._score(metric) for metric in cell.metrics],
            ranking=settings.ranking,
            same_space=reused.same_space if reused else self.same_space,
            environment=(
                reused.environment if reused else environment(settings.device, settings.threads)
            ),
            finished=reused.finished if reused else datetime.now(UTC).isoformat(),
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
