"""The base class of metrics, the data that a metric is given, and the score that it returns."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.attacker import Attacker
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.dataset import Vocabulary
from erasebench.contracts.scales import even_columns
from erasebench.downloads.data_file import DataFile

#: The values that `Metric.needs` may hold.
NEEDS = ("task", "vocabulary", "behaviour", "twins")
_BOOTSTRAP_SAMPLES = 200


def resamples(n_rows: int, groups: Array | None, seed: int) -> Iterator[Array]:
    """Yield the row numbers of each bootstrap sample. The rows of a group are drawn together."""
    group_of_row = np.arange(n_rows)
    if groups is not None:
        _, group_of_row = np.unique(groups, return_inverse=True)
    n_groups = int(group_of_row.max()) + 1
    # NumPy promises that this generator's stream never changes. So a stored result and a new one
    # use the same bootstrap samples, and can be compared sample by sample.
    rng = np.random.RandomState(seed)
    for _ in range(_BOOTSTRAP_SAMPLES):
        times_drawn = np.bincount(rng.randint(n_groups, size=n_groups), minlength=n_groups)
        yield np.repeat(np.arange(n_rows), times_drawn[group_of_row])


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """The rows of one split, before (`X`) and after (`Z`) erasure. The arrays are read-only."""

    X: Array
    Z: Array
    concept: Concept
    task: Concept | None
    #: Rows with the same value belong together, and are no independent evidence.
    groups: Array | None = None
    #: The name of each row's subgroup, if the user wants scores for each subgroup.
    subgroups: Array | None = None
    #: Rows with the same value are versions of one item, which differ only in the concept.
    twins: Array | None = None

    def __getitem__(self, rows: Any) -> Self:
        selected = {}
        for column in fields(self):
            values = getattr(self, column.name)
            if values is not None:
                selected[column.name] = values[rows]
        return replace(self, **selected)


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """Everything that a metric may look at. The runner makes one for each fitted method."""

    #: The rows that the eraser was fitted on.
    train: Part
    #: The validation rows. The eraser never saw them, so attackers are trained on them.
    holdout: Part
    #: The rows to compute scores on. Use them for nothing else.
    test: Part
    #: Erases further vectors. It raises `Unavailable` for an oracle, an eraser that would need to
    #: be told their concept.
    transform: Callable[[Array], Array]
    vocabulary: Vocabulary | None
    #: How long the fit took. It is NaN if the vectors were erased elsewhere.
    fit_seconds: float
    #: Depends on the dataset and the run's seed alone, so that all erasers meet the same test.
    seed: int
    device: str
    #: The run's attackers, for metrics that set `uses_attackers`. A key is the attacker's name,
    #: followed by any parameters as in "name:key=value".
    attackers: Mapping[str, Attacker] = field(default_factory=dict)
    #: If a finder is scored, the activation above which it takes a group to be present. A finder is
    #: a method that estimates a concept from few labels or none.
    threshold: float | None = None
    #: Further rows to train attackers on, if a limit on rows kept some from the eraser.
    spare: Part | None = None
    #: Rows that have only some of `concept.attributes`: those to train on, and those to test on.
    partly_labelled: tuple[Part, Part] | None = None
    #: False if the dataset declares that each class varies along axes of its own.
    classes_share_axes: bool = True
    #: The classes that a paper's own classifier, its probe, tells apart. Empty means all classes.
    probed_classes: tuple[Any, ...] = ()
    #: The scale of each input column, if they differ so much that distances see only a few columns.
    scales: Array | None = None
    #: If the eraser was fitted without one class: for each test row, whether it is of that class.
    queries: Array | None = None
    #: If the rows are a model's hidden states: `behaviour(edit())` runs the model with the eraser,
    #: and `behaviour(None)` without. The dataset decides which measurements it returns.
    behaviour: Callable[[Any], Any] | None = None
    #: Returns the eraser as a torch module whose output the model's next layer can read.
    edit: Callable[[], Any] | None = None
    #: Returns whether the output is in the input's space, so that `Z` can be compared with `X`.
    #: If this is None, only the widths can tell.
    keeps_space: Callable[[], bool] | None = None

    def evened(self, part: Part) -> Part:
        """Return the part with the columns of X divided by `scales`, to similar ranges.

        The columns of Z are divided too, if the eraser kept the input's units.
        """
        X, Z = even_columns(part.X, part.Z, self.scales)
        return replace(part, X=X, Z=Z)

    def resamples(self) -> Iterator[Array]:
        """Yield bootstrap samples of the test rows, as row numbers. Every eraser gets the same."""
        return resamples(len(self.test.Z), self.test.groups, self.seed)

    def bootstrap(self, statistic: Callable[[Array], float]) -> list[float]:
        """Return `statistic(row_numbers)` for each bootstrap sample of the test rows."""
        return [float(statistic(rows)) for rows in self.resamples()]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score, with what is known of its uncertainty."""

    value: float
    _: KW_ONLY
    #: The values from `Evaluation.bootstrap`. Intervals and ties are computed from them.
    draws: Sequence[float] = ()
    #: The noise floor: the value that chance alone can reach with this many test rows.
    floor: float | None = None
    #: Where the value came from, such as the attacker that won.
    source: str = ""
    #: A breakdown of the score, such as a number for each dimension of a vector concept.
    parts: Mapping[str, float] = field(default_factory=dict)
    #: Further scores to store, by their kind and then by name: {"class": {"f": Estimate(0.2)}}.
    details: "Mapping[str, Mapping[str, Estimate]]" = field(default_factory=dict)
    #: Sentences that an audit shows with the score, such as on what it leaves out.
    notes: Sequence[str] = ()


class Metric:
    """One number about a fitted eraser. Constructor arguments are its parameters.

    Set `name` and `higher_is_better`, and write `score`.
    """

    name: ClassVar[str]
    #: Increase the revision when the metric's numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    higher_is_better: ClassVar[bool]
    concept_kinds: ClassVar[Collection[str]] = KINDS
    #: The kinds of task that the metric takes, if `needs` holds "task".
    task_kinds: ClassVar[Collection[str]] = KINDS
    #: What the dataset must have for the metric: "task", "vocabulary", "behaviour", "twins".
    needs: ClassVar[Collection[str]] = ()
    #: True if `score` reads `Evaluation.attackers`, so that other attackers give another score.
    uses_attackers: ClassVar[bool] = False
    #: Metrics see no row with a wild value, such as a code for "missing". If this or
    #: `uses_attackers` is True, the metric also runs with those rows, and the worse score counts.
    checks_wild_rows: ClassVar[bool] = False
    #: True if the metric scores finders, not erasers. The concept's dimensions are then groups,
    #: `Z` holds an activation for each group, and `score` returns a number for each group.
    for_finders: ClassVar[bool] = False
    #: True if the score depends on the machine's speed. `erasebench verify` does not compare it.
    is_timing: ClassVar[bool] = False
    #: The raw files that `score` reads.
    files: ClassVar[Sequence[DataFile]] = ()
    citation: ClassVar[str] = ""
    #: The heading of the metric's column in tables. The default is its name.
    heading: ClassVar[str] = ""
    #: How tables show the value, as a specification for `format`.
    number_format: ClassVar[str] = ".3f"
    #: The least and the greatest possible value. Intervals in the table of the price end there.
    value_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def score(self, evaluation: Evaluation) -> float | Mapping[str, float] | Estimate:
        """Return a finite number, or raise `Undefined` to say why there is none.

        A mapping is a breakdown, such as a number for each dimension of a vector concept. The score
        is then the mean of its values, which get a table of their own. An `Estimate` gives the
        score an interval.
        """
        raise NotImplementedError
