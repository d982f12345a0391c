"""What a plan is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from erasebench.contracts.concept import Kind
from erasebench.planning.components import Component
from erasebench.planning.suite import ProfileName
from erasebench.protocol.fingerprints import fingerprint
from erasebench.results.result import Ranking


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
    #: `max_rows` is not the profile's.
    is_resized: bool = False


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
    """Makes a cell one of a finder, which then stands in the eraser's place."""

    embedding: Embedding
    #: The other datasets that it is scored on, by their labels without the encoder.
    targets: Mapping[str, Component]


@dataclass(frozen=True)
class Guide:
    """A finder whose activations an eraser gets in place of the labels."""

    finder: Component
    #: Whose groups are erased, beside those of the dataset. None: all that the finder knows.
    attributes: tuple[str, ...] | None = ()


@dataclass(frozen=True)
class Cell:
    dataset: Component
    eraser: Component
    seed: int
    metrics: tuple[Component, ...]
    settings: Settings
    finding: Finding | None = None
    guide: Guide | None = None

    @property
    def concept(self) -> str | None:
        """The dataset's first concept of the suite's kind."""
        kinds = self.dataset.cls.concepts
        names = [name for name in kinds if self.settings.concept in (None, name)]
        return next((name for name in names if kinds[name] == self.settings.concept_kind), None)

    @property
    def is_ranked(self) -> bool:
        ranking, labels = self.settings.ranking, {metric.label for metric in self.metrics}
        return ranking is not None and {ranking.leakage, ranking.retention} <= labels

    def guided(self, guide: Guide) -> "Cell":
        eraser = replace(
            self.eraser,
            label=f"{self.eraser.label} via {guide.finder.label}",
            version=fingerprint(self.eraser.version, guide.finder.version, guide.attributes),
        )
        return replace(self, eraser=eraser, guide=guide)

    def __str__(self) -> str:
        return f"{self.eraser.label} on {self.dataset.label}, seed {self.seed}"
