"""What a plan is made of."""

from collections.abc import Mapping
from dataclasses import dataclass

from erasebench.contracts.concept import Kind
from erasebench.planning.components import Component
from erasebench.planning.suite import ProfileName
from erasebench.results.paper import Paper
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import UNSEEN, Ranking


@dataclass(frozen=True)
class Settings:
    """What all cells of a run share."""

    suite: str
    concept_kind: Kind
    profile: ProfileName
    max_rows: int | None
    device: str
    threads: int
    #: The user named the metrics, so one that does not apply is reported, and not left out.
    metrics_named: bool
    ranking: Ranking | None
    #: The name of the concept, if not each dataset's first of the kind.
    concept: str | None = None
    #: Train and holdout are split three ways again, and test rows are left out.
    is_tuning: bool = False
    #: `max_rows`, if it is not the profile's.
    resized_to: int | None = None
    paper: Paper | None = None
    has_control: bool = False
    #: The erasers that a warning names if the task goes with the concept.
    task_keepers: tuple[str, ...] = ()
    #: The built-in attackers that the suite or a flag left out.
    missing_attackers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Embedding:
    """How a dataset's texts became vectors, for breakdowns."""

    #: The dataset's label without these.
    dataset: str
    encoder: str = ""
    model_type: str = ""
    pooling: str = ""


@dataclass(frozen=True)
class Finding:
    """Where a finder is scored."""

    embedding: Embedding
    #: The other datasets that it is scored on, by their labels without the encoder.
    targets: Mapping[str, Component]


@dataclass(frozen=True)
class Cell:
    dataset: Component
    #: An eraser, or with `finding` a finder.
    method: Component
    seed: int
    metrics: tuple[Component, ...]
    settings: Settings
    finding: Finding | None = None
    #: The method is fitted without one class, whose test rows are the queries.
    withholds_class: bool = False

    @property
    def dataset_label(self) -> str:
        return self.dataset.label + UNSEEN * self.withholds_class

    @property
    def concept(self) -> str | None:
        """The dataset's first concept of the suite's kind."""
        kinds = self.dataset.cls.concepts
        names = [name for name in kinds if self.settings.concept in (None, name)]
        return next((name for name in names if kinds[name] == self.settings.concept_kind), None)

    @property
    def is_ranked(self) -> bool:
        ranking, labels = self.settings.ranking, {metric.label for metric in self.metrics}
        return ranking is not None and {*ranking.factors} <= labels

    @property
    def cell_id(self) -> tuple[object, ...]:
        """That of its result."""
        settings, labels = self.settings, (self.dataset_label, self.method.label)
        series = settings.suite, settings.profile, PROTOCOL, self.withholds_class
        return *series, settings.resized_to, *labels, bool(self.finding), self.seed

    @property
    def components(self) -> list[Component]:
        targets = self.finding.targets.values() if self.finding else ()
        parts = (self.dataset, self.method, *self.metrics, *targets)
        return [each for part in parts for each in part.with_helpers()]

    def __str__(self) -> str:
        return f"{self.method.label} on {self.dataset_label}, seed {self.seed}"
