"""A job is a cell with its keys, its stored scores, and what running it has found so far."""

import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from erasebench.contracts.declarations import role_of
from erasebench.errors import Unavailable, Undefined, describe
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.evaluation.finder_stages import FinderStages
from erasebench.evaluation.findings import Findings
from erasebench.evaluation.machine import environment
from erasebench.evaluation.stages import Stages
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component
from erasebench.results.fits import StoredFit
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import Cited, DataRecord, Entrant, Outcome, Result, Score

_STAGES: dict[str, type[Stages]] = {"eraser": EraserStages, "finder": FinderStages}


def stages_of(cell: Cell) -> type[Stages]:
    return _STAGES[role_of(cell.method.cls)]


@dataclass
class Job:
    """Whoever runs it is handed the data."""

    cell: Cell
    data: DataRecord | None = None
    described: dict[str, Any] = field(default_factory=dict)
    published: Mapping[str, float] = field(default_factory=dict)
    fit_key: str | None = None
    #: By the metric's label.
    metric_keys: dict[str, str] = field(default_factory=dict)
    #: A stored result of the same fit, and the scores of that fit which still hold.
    stored: Result | None = None
    earned: dict[str, Outcome] = field(default_factory=dict)
    #: Its stored result's further metrics. After a new fit they are scored again too.
    others: tuple[Component, ...] = ()
    #: Of the libraries that must compute it, wherever it runs.
    versions: dict[str, str] = field(default_factory=dict)
    #: Those since its stored result, which is therefore not reused.
    upgrades: list[str] = field(default_factory=list)
    expected_seconds: float = 0.0
    #: Stage 1 is stored. `fit` holds it while the job runs, and after a new fit that one.
    has_fit: bool = False
    fit: StoredFit | None = None
    #: A larger fit is not kept.
    fit_bytes: float = 0.0
    found: Findings = field(default_factory=Findings)

    @property
    def metrics(self) -> tuple[Component, ...]:
        return self.cell.metrics + self.others if self.found.output else self.cell.metrics

    @property
    def outcomes(self) -> dict[str, Outcome]:
        return self.found.outcomes if self.found.output else self.earned | self.found.outcomes

    @property
    def pending(self) -> list[Component]:
        return [metric for metric in self.metrics if metric.label not in self.outcomes]

    @property
    def has_scores(self) -> bool:
        return bool(self.stored and any(score.is_final for score in self.stored.scores))

    def give_up(self, error: BaseException, metrics: Iterable[Component] | None = None) -> None:
        """Settle these metrics, or all that are pending, as skipped or failed."""
        if isinstance(error, Unavailable):
            outcome = Outcome(
                status="skipped", reason=describe(error), undefined=isinstance(error, Undefined)
            )
        else:
            outcome = Outcome(status="failed", reason=describe(error))
            self.found.traceback += "".join(traceback.format_exception(error))
        self.found.outcomes |= {metric.label: outcome for metric in metrics or self.pending}

    def result(self) -> Result:
        cell, settings, found = self.cell, self.cell.settings, self.found
        described = self.described or stages_of(cell).describe(cell)
        kept = None if found.output else self.stored
        ran_on = kept.environment if kept else found.environment
        ran_on = ran_on or environment(settings.device, settings.threads)
        is_new = any(outcome.is_final for outcome in found.outcomes.values())
        dataset: dict[str, Any] = cell.dataset.cited() | {"label": cell.dataset_label}
        return Result(
            **described,
            suite=settings.suite,
            profile=settings.profile,
            protocol=PROTOCOL,
            dataset=Cited(**dataset),
            withholds_class=cell.withholds_class,
            seed=cell.seed,
            data=self.data,
            fit_key=self.fit_key,
            output=kept.output if kept else found.output,
            scores=[*map(self._score, self.metrics)],
            resized_to=settings.resized_to,
            missing_attackers=settings.missing_attackers,
            same_space=kept.same_space if kept else found.same_space,
            saved_bytes=kept.saved_bytes if kept else found.saved_bytes,
            environment=ran_on | {"versions": self.versions | ran_on.get("versions", {})},
            finished=kept.finished if kept and not is_new else datetime.now(UTC).isoformat(),
        )

    def _score(self, metric: Component) -> Score:
        return Score(
            **metric.record(),
            **self.outcomes[metric.label].model_dump(),
            key=self.metric_keys.get(metric.label),
            heading=metric.shown(metric.cls.heading),
            higher_is_better=metric.cls.higher_is_better,
            number_format=metric.cls.number_format,
            is_timing=bool(metric.cls.is_timing),
            published=self.published.get(metric.label),
            panel=[Entrant(**attacker.record()) for attacker in metric.panel],
        )
