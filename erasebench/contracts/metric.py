"""The metric contract."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.attacker import Attacker
from erasebench.contracts.concept import KINDS, Concept
from erasebench.contracts.dataset import Vocabulary
from erasebench.contracts.scales import evened
from erasebench.downloads.data_file import DataFile

NEEDS = ("task", "vocabulary", "behaviour")


_DRAWS = 200


def resamples(rows: int, groups: Array | None, seed: int) -> Iterator[Array]:
    """Row numbers drawn with replacement. The rows of a group are drawn together."""
    group_of = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    count = int(group_of.max()) + 1
    # NumPy promises that this generator's stream never changes, so stored draws stay paired.
    rng = np.random.RandomState(seed)
    for _ in range(_DRAWS):
        times = np.bincount(rng.randint(count, size=count), minlength=count)
        yield np.repeat(np.arange(rows), times[group_of])


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """The rows of one split, before (`X`) and after (`Z`) erasure. The arrays are read-only."""

    X: Array
    Z: Array
    concept: Concept
    task: Concept | None
    #: Rows with the same value belong together, and are no independent evidence.
    groups: Array | None = None
    #: Text for each row, if the user wants figures for each subgroup.
    subgroups: Array | None = None

    def __getitem__(self, rows: Any) -> Self:
        columns = {name: each[rows] for name, each in vars(self).items() if each is not None}
        return replace(self, **columns)


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """All that a metric may look at. The runner makes it."""

    #: The eraser was fitted on these rows.
    train: Part
    #: Rows that the eraser never saw, on which to train fresh attackers.
    holdout: Part
    #: Rows to compute scores on, and nothing else.
    test: Part
    #: Erases further vectors. It raises `Unavailable` for an oracle, which needs their concept.
    transform: Callable[[Array], Array]
    vocabulary: Vocabulary | None
    #: NaN if the vectors were erased elsewhere.
    fit_seconds: float
    #: Depends on the dataset and the run's seed alone, so that all erasers meet the same test.
    seed: int
    device: str
    #: The suite's panel, by label, for metrics that set `uses_attackers`.
    attackers: Mapping[str, Attacker] = field(default_factory=dict)
    #: Of a finder, if it has one.
    threshold: float | None = None
    #: Further rows to train attackers on, if a cap on the splits left some out.
    spare: Part | None = None
    #: Rows that have only some of `concept.attributes`: those to train on, and those to test on.
    partly_labelled: tuple[Part, Part] | None = None
    #: As the dataset declares it.
    classes_share_axes: bool = True
    #: The classes that a paper's probe tells apart, if not all.
    probed_classes: tuple[Any, ...] = ()
    #: Set if the input's columns differ so much in scale that distances see only a few of them.
    scales: Array | None = None
    #: If the eraser was fitted without one class: for each test row, whether it is of that class.
    queries: Array | None = None
    #: If the rows are a model's states: `behaviour(edit())` runs the model with the eraser, and
    #: `behaviour(None)` without. `edit()` gives a torch module whose output has the input's space.
    behaviour: Callable[[Any], Any] | None = None
    edit: Callable[[], Any] | None = None

    def evened(self, part: Part) -> Part:
        """With all columns of the input on a like scale, and of an output that has their units."""
        X, Z = evened(part.X, part.Z, self.scales)
        return replace(part, X=X, Z=Z)

    def resamples(self) -> Iterator[Array]:
        """Numbers of test rows, drawn with replacement, and the same for every eraser."""
        return resamples(len(self.test.Z), self.test.groups, self.seed)

    def bootstrap(self, statistic: Callable[[Array], float]) -> list[float]:
        """`statistic(row numbers)` on each of the resamples."""
        return [float(statistic(rows)) for rows in self.resamples()]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score, with what is known of its uncertainty."""

    value: float
    _: KW_ONLY
    #: From `Evaluation.bootstrap`. Intervals and ties come from these.
    draws: Sequence[float] = ()
    #: What luck alone can reach.
    floor: float | None = None
    #: Where the value came from, such as the attacker that won.
    source: str = ""
    #: A number for each part, such as each dimension of a vector concept.
    parts: Mapping[str, float] = field(default_factory=dict)
    #: Further figures to store, by their kind and then by name: {"class": {"f": Estimate(0.2)}}.
    details: "Mapping[str, Mapping[str, Estimate]]" = field(default_factory=dict)


class Metric:
    """One number about a fitted eraser. Constructor arguments are its parameters.

    Set `name` and `higher_is_better`, and write `score`.
    """

    name: ClassVar[str]
    #: Raise it when its numbers change. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    higher_is_better: ClassVar[bool]
    concept_kinds: ClassVar[Collection[str]] = KINDS
    #: With `needs = {"task"}`: the kinds of task that it takes.
    task_kinds: ClassVar[Collection[str]] = KINDS
    #: What the dataset must have for the metric to apply: "task", "vocabulary", "behaviour".
    needs: ClassVar[Collection[str]] = ()
    #: It reads `Evaluation.attackers`, so another panel gives another score.
    uses_attackers: ClassVar[bool] = False
    #: It scores finders, not erasers. `Z` then holds an activation for each of the concept's
    #: dimensions, which are groups, and `score` returns a number for each.
    for_finders: ClassVar[bool] = False
    #: It depends on the machine's speed, so `erasebench verify` does not compare it.
    is_timing: ClassVar[bool] = False
    #: Raw files that `score` reads.
    files: ClassVar[Sequence[DataFile]] = ()
    citation: ClassVar[str] = ""
    #: The column's heading, if not the name.
    heading: ClassVar[str] = ""
    #: How tables show the value, as a specification for `format`.
    number_format: ClassVar[str] = ".3f"

    def score(self, evaluation: Evaluation) -> float | Mapping[str, float] | Estimate:
        """Return a finite number, or raise `Undefined` to say why there is none.

        A mapping gives a number for each part, such as each dimension of a vector concept. The
        score is then their mean, and the parts get a table of their own. An `Estimate` gives the
        score an interval.
        """
        raise NotImplementedError
