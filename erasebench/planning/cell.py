"""The cell: one method on one dataset with one seed. A plan is a list of cells.

Cells come from a *suite*, a list of datasets, methods and metrics, and its *profile* sets how large
the run is. A `Component` is a plugin with its parameters, and its *label* is the text that names it
in tables, such as `kram:epochs=50`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from erasebench.contracts.concept import Kind
from erasebench.planning.components import Component
from erasebench.planning.suite import ProfileName
from erasebench.results.paper import Paper
from erasebench.results.protocols import PROTOCOL
from erasebench.results.result import UNSEEN, Ranking, SuiteRole


@dataclass(frozen=True)
class Settings:
    """What all cells of a run share."""

    #: The suite's name.
    suite: str
    concept_kind: Kind
    profile: ProfileName
    #: Erasers are fitted as if the dataset had at most this many rows.
    max_rows: int | None
    device: str
    #: The number of threads that each cell computes with.
    threads: int
    #: The user named the metrics, so one that does not apply is reported, and not left out.
    metrics_named: bool
    #: What the suite ranks by, if it ranks.
    ranking: Ranking | None
    #: What the suite declares that it is for, beyond ranking its own datasets.
    suite_role: SuiteRole | None = None
    #: The name of the concept, if not each dataset's first one of that kind.
    concept: str | None = None
    #: Whether the cells are trials of tuning. The train and validation rows are then split three
    #: ways again, and the test rows are left out.
    is_tuning: bool = False
    #: Whether attackers also train on the rows that `max_rows` keeps from the erasers.
    has_spare_rows: bool = True
    #: The number of test rows that were taken out of the user's data, so that an eraser is chosen
    #: without them.
    set_aside_rows: int = 0
    #: The same as `max_rows` if a flag replaced the profile's cap, and otherwise None.
    resized_to: int | None = None
    #: The paper's tables that the suite mirrors.
    paper: Paper | None = None
    #: Whether the suite has a control: a point of reference, such as the untouched vectors.
    has_control: bool = False
    #: The erasers that a warning recommends if the task is correlated with the concept.
    task_keepers: tuple[str, ...] = ()
    #: The built-in attackers that the suite or a flag left out.
    missing_attackers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Embedding:
    """How a dataset's texts became vectors. Finders' tables are broken down by these fields."""

    #: The dataset's label without its encoder and pooling.
    dataset: str
    encoder: str = ""
    #: The sort of model, such as "encoder", "decoder" or "embedding".
    model_type: str = ""
    pooling: str = ""


@dataclass(frozen=True)
class Cell:
    """One method on one dataset with one seed: the unit that runs, is stored, and can fail.

    In this class the method is an eraser that is fitted on all classes. The other sorts of cell
    are its subclasses.
    """

    withholds_class: ClassVar[bool] = False
    is_finder: ClassVar[bool] = False

    dataset: Component
    method: Component
    seed: int
    metrics: tuple[Component, ...]
    settings: Settings

    @property
    def dataset_label(self) -> str:
        """The dataset's label, as the cell's result and its table show it."""
        return self.dataset.label

    @property
    def other_datasets(self) -> Mapping[str, Component]:
        """The datasets that the cell reads beside its own, by name."""
        return {}

    @property
    def concept(self) -> str | None:
        """The name of the dataset's concept that is erased, or None if it has none that suits."""
        for name, kind in self.dataset.cls.concepts.items():
            if kind == self.settings.concept_kind and self.settings.concept in (None, name):
                return str(name)
        return None

    @property
    def is_ranked(self) -> bool:
        """Whether the cell has all the metrics that its suite's score is made of."""
        ranking = self.settings.ranking
        if ranking is None:
            return False
        return set(ranking.factors) <= {metric.label for metric in self.metrics}

    @property
    def cell_id(self) -> tuple[object, ...]:
        """A tuple that identifies this cell among all others. Its result has the same id."""
        return (
            self.settings.suite,
            self.settings.profile,
            PROTOCOL,
            self.withholds_class,
            self.settings.resized_to,
            self.dataset_label,
            self.method.label,
            self.is_finder,
            self.seed,
        )

    @property
    def components(self) -> list[Component]:
        """Every plugin that the cell runs, with the metrics' attackers and the eraser's finder."""
        parts = [self.dataset, self.method, *self.metrics, *self.other_datasets.values()]
        return [component for part in parts for component in part.with_attackers_and_guide()]

    def __str__(self) -> str:
        return f"{self.method.label} on {self.dataset_label}, seed {self.seed}"


@dataclass(frozen=True)
class UnseenClassCell(Cell):
    """A cell whose eraser is fitted without one class. Metrics search from that class's rows."""

    withholds_class: ClassVar[bool] = True

    @classmethod
    def like(cls, cell: Cell) -> Self:
        """Return a cell with the same dataset, eraser, seed and metrics that withholds a class."""
        return cls(cell.dataset, cell.method, cell.seed, cell.metrics, cell.settings)

    @property
    def dataset_label(self) -> str:
        """The dataset's label, with a mark that sets this cell's table apart."""
        return self.dataset.label + UNSEEN


@dataclass(frozen=True)
class FinderCell(Cell):
    """A cell whose method is a finder, which estimates a concept from few labels or none."""

    is_finder: ClassVar[bool] = True

    embedding: Embedding
    #: The other datasets that the finder is scored on, by their labels without the encoder.
    transfer_targets: Mapping[str, Component]

    @property
    def other_datasets(self) -> Mapping[str, Component]:
        """The datasets on whose test rows the finder is also scored, by name."""
        return self.transfer_targets
