"""What ranking computes for one dataset: each method's estimates, and where it stands.

A *label* is a plugin's name with its parameters, as in `kram:lam=0.7`. A *series* is a suite under
one profile and protocol, and only results of one series are compared. A *control* is a point of
reference, such as the untouched vectors. The *factors* are the metrics that the score is made of. A
*trade-off curve* is one eraser at several values of a parameter.

Nothing here says how a table looks. `render/` turns these standings into tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from erasebench.ranking.estimates import NOT_RUN, Estimate
from erasebench.ranking.uncertainty import Sampled
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import (
    MAPPED_BACK,
    DatasetRecord,
    MethodRecord,
    Ranking,
    Result,
    Score,
    Series,
    Status,
    overall_status,
)

#: With a noise floor above this, the test set is too small to tell little leakage from none.
HIGHEST_USEFUL_FLOOR = 0.15


class Section(StrEnum):
    """A part of a table. Erasers that get extra labels compete only with their own kind.

    The sections are listed in the order of a table, and their values are those in CSV.
    """

    MAIN = ""
    #: Erasers that must be told each row's concept whenever they erase.
    ORACLES = "oracle"
    ORACLES_WITH_TASK = "oracle, uses task labels"
    #: Erasers that are fitted with the labels of the task, which is what users want to predict.
    WITH_TASK = "uses task labels"
    #: The points of trade-off curves, which get no rank by their score.
    CURVES = "curves"

    @property
    def position(self) -> int:
        """The section's index in a table."""
        return _SECTION_POSITIONS[self]


_SECTION_POSITIONS = {section: position for position, section in enumerate(Section)}


class NoRank(StrEnum):
    """The reasons why a method has no rank. Tables show these words in place of one."""

    FAILED = "failed"
    #: The same method has newer results, from other code or parameters.
    OLDER = "older"
    #: It met other attackers, or another version of the metrics, than the control.
    OTHER_AUDIT = "other audit"
    #: It shares no seed with most methods.
    OTHER_SEEDS = "other seeds"
    #: Its leakage is above the budget.
    OVER_BUDGET = "over"
    #: Its leakage is within the budget, but its noise floor is not, so that may be luck.
    CANNOT_TELL = "cannot tell"
    #: It is alone in its section, and to be first of one would say nothing.
    NO_RIVAL = "no rival"
    #: It lacks a dataset that counts for the overall rank.
    INCOMPLETE = "incomplete"


@dataclass
class Standing:
    """A method's score and rank, on one dataset or over several."""

    score: Estimate
    #: What the method is ranked by, on each dataset: its score, or within a leakage budget its
    #: retention. It is empty if the method cannot be compared with the others.
    merits: list[Sampled] = field(default_factory=list)
    #: The best and the worst rank that the paired intervals leave open.
    ranks: tuple[int, int] | None = None
    #: The labels of the methods that it ties with.
    tied_with: list[str] = field(default_factory=list)
    no_rank: NoRank | None = None
    #: No method of its section is as good on every factor of the score, and better on one.
    is_on_front: bool = False
    #: The suite's probe, one weak attacker, reads little of the concept, and the others clearly
    #: more.
    fools_probe: bool = False
    #: The method is the control, and the suite's score is one by which doing nothing can win.
    is_baseline: bool = False
    #: Its score is below the baseline's, beyond their paired interval.
    does_harm: bool = False
    #: It meets a leakage budget, and so does the upper bound on its leakage.
    is_proven: bool = False

    @property
    def qualifies(self) -> bool:
        """Whether the method has a rank, or lacks only a rival for one."""
        return self.ranks is not None or self.no_rank is NoRank.NO_RIVAL


@dataclass(frozen=True)
class MetricInfo:
    """What a table needs to know of a metric, or of one part of it."""

    label: str
    heading: str
    higher_is_better: bool
    number_format: str
    #: The metric measures the time that the fit took.
    is_timing: bool
    uses_attackers: bool

    @classmethod
    def of(cls, score: Score) -> "MetricInfo":
        """Describe the metric that gave this score."""
        return cls(
            label=score.label,
            heading=score.heading,
            higher_is_better=score.higher_is_better,
            number_format=score.number_format,
            is_timing=score.is_timing,
            uses_attackers=bool(score.panel),
        )


@dataclass(eq=False)
class MethodResults:
    """All seeds of one eraser on one dataset, with one set of parameters and one revision."""

    record: MethodRecord
    #: By seed, and then by the metric's label.
    scores: dict[int, dict[str, Score]]
    #: By the metric's label.
    estimates: Mapping[str, Estimate]
    #: The same label has newer results, from other code or parameters.
    is_superseded: bool
    #: How many threads its newest result ran with.
    threads: int
    #: Its output stays in the input's space, on every seed.
    keeps_space: bool
    #: It erased a model's hidden states into another space, and a regression mapped them back so
    #: that the model could run on them.
    is_mapped_back: bool
    #: The largest size of its saved arrays, over the seeds.
    saved_bytes: int | None
    #: None if the dataset is not ranked.
    standing: Standing | None = None
    #: In a tuned ranking: the same eraser at its default parameters, and at the setting that its
    #: search chose for the suite's leakage budget. Neither has a row of its own.
    at_defaults: "MethodResults | None" = None
    for_budget: "MethodResults | None" = None

    @property
    def label(self) -> str:
        """The label by which flags select it. No other method on the dataset has the same."""
        return self.record.label + self._version_tag

    @property
    def name(self) -> str:
        """The name that tables show."""
        name = (self.record.shown_as or self.record.label) + self._version_tag
        return name + MAPPED_BACK if self.is_mapped_back else name

    @property
    def settings(self) -> list["MethodResults"]:
        """These results, and those of the other settings that its row holds."""
        return [method for method in (self, self.for_budget, self.at_defaults) if method]

    @property
    def score_at_defaults(self) -> Estimate | None:
        """A tuned eraser's score at its default parameters, or None if it has no such row."""
        if self.at_defaults is None or self.at_defaults.standing is None:
            return None
        return self.at_defaults.standing.score

    @property
    def _version_tag(self) -> str:
        """The ending that tells a superseded method from its successor."""
        return f" @{self.record.version[:6]}" if self.is_superseded else ""

    @property
    def family(self) -> str:
        """The family of methods that it belongs to, which decides its colour in figures."""
        if self.record.is_control:
            return "control"
        return self.record.family or "other"

    @property
    def section(self) -> Section:
        """The part of a table in which it competes."""
        if self.record.curve:
            return Section.CURVES
        if self.record.needs_concept:
            return Section.ORACLES_WITH_TASK if self.record.needs_task else Section.ORACLES
        return Section.WITH_TASK if self.record.needs_task else Section.MAIN

    @property
    def is_entrant(self) -> bool:
        """Whether it is the current version of a method, and no point of a trade-off curve."""
        return not (self.is_superseded or self.record.curve)

    @property
    def competes(self) -> bool:
        """Whether it may get a rank on its dataset."""
        return competes(self, self.standing)

    @property
    def is_comparable(self) -> bool:
        """Whether it has a score that can be compared with the other methods' scores."""
        return self.standing is not None and bool(self.standing.merits)

    @property
    def status(self) -> Status:
        """The status "failed" if any metric failed, else "ok" if any has a mean, else "skipped"."""
        return overall_status({estimate.status for estimate in self.estimates.values()})

    @property
    def all_scores(self) -> list[Score]:
        """The scores of every seed and metric."""
        return [score for by_metric in self.scores.values() for score in by_metric.values()]

    def estimate(self, metric: str | None) -> Estimate:
        """Return its mean of the metric with this label, which is `NOT_RUN` if it has none."""
        return self.estimates.get(metric, NOT_RUN) if metric else NOT_RUN

    def by_seed(self, metric: str) -> dict[int, Score]:
        """Return its scores of one metric, for the seeds on which that metric ran."""
        return {seed: scores[metric] for seed, scores in self.scores.items() if metric in scores}


def competes(method: MethodResults, standing: Standing | None) -> bool:
    """Return whether a method may get a rank. A control may only if it is the baseline."""
    return not method.record.is_control or (standing is not None and standing.is_baseline)


@dataclass(frozen=True)
class Breakdown:
    """The parts of one metric on one dataset, such as the dimensions of a vector concept."""

    metric: MetricInfo
    parts: Sequence[MetricInfo]
    #: Copies of the dataset's methods, which hold scores and estimates for the parts instead.
    methods: Sequence[MethodResults]


@dataclass(eq=False)
class DatasetRanking:
    """All erasers' results on one version of one dataset, in one series."""

    #: The newest of the results. It tells what they all share, such as the dataset and its size.
    newest: Result
    #: The dataset plugin, as the result that sets the table's rules records it. Results that
    #: someone adds therefore cannot change the dataset's weight in an overall ranking.
    record: DatasetRecord
    metrics: list[MetricInfo]
    #: By section. Within one, the controls come first, and then the others from best to worst.
    methods: list[MethodResults]
    #: How the suite ranks. None if it does not, or if these results lack a factor of its score.
    ranking: Ranking | None = None
    #: If set, methods are ranked by retention within this much leakage, and not by their score.
    budget: float | None = None
    notes: list[Note] = field(default_factory=list)
    breakdowns: list[Breakdown] = field(default_factory=list)
    #: Other results have a dataset with the same label, and other data.
    has_other_versions: bool = False

    @property
    def series(self) -> Series:
        """The suite, profile and protocol of the results."""
        return self.newest.series

    @property
    def label(self) -> str:
        """The dataset's label. It ends in "(unseen class)" if one class was kept from the fits."""
        return self.newest.dataset.label

    @property
    def is_loaded(self) -> bool:
        """Whether the data could be loaded. If not, every method was skipped or failed."""
        return self.newest.data is not None

    @property
    def has_ranks(self) -> bool:
        """Whether any method has a score that can be compared."""
        return any(method.is_comparable for method in self.methods)

    @property
    def is_tuned(self) -> bool:
        """Whether the parameters of any method were tuned."""
        return any(method.record.tuning for method in self.methods)

    @property
    def data_notes(self) -> list[Note]:
        """The dataset's own notes and warnings."""
        return self.newest.data.classified_notes if self.newest.data else []

    @property
    def caveats(self) -> list[Note]:
        """The notes on the data that even the shortest table shows."""
        return [note for note in self.data_notes if note.kind is NoteKind.CAVEAT]

    @property
    def entrants(self) -> list[MethodResults]:
        """The methods, without superseded ones and points of trade-off curves."""
        return [method for method in self.methods if method.is_entrant]

    @property
    def winners_first(self) -> list[MethodResults]:
        """The methods, with each section's controls below those that compete."""
        return sorted(
            self.methods, key=lambda method: (method.section.position, not method.competes)
        )

    @property
    def control(self) -> MethodResults | None:
        """The method that the suite's ranking compares the others with."""
        return self.method(self.ranking.control) if self.ranking else None

    @property
    def leaders(self) -> list[MethodResults]:
        """The methods that qualify for a rank in the main section, best first."""
        return [
            method
            for method in self.methods
            if method.standing and method.standing.qualifies and method.section is Section.MAIN
        ]

    def method(self, label: str) -> MethodResults | None:
        """Return the method with this label, if it ran here."""
        return next((method for method in self.methods if method.label == label), None)

    def metric(self, label: str) -> MetricInfo | None:
        """Return the metric with this label, if it ran here."""
        return next((metric for metric in self.metrics if metric.label == label), None)
