"""A leaderboard, before it is laid out in any format."""

from dataclasses import dataclass, field

from erasebench.ranking.uncertainty import Sampled
from erasebench.results.audit import is_rising
from erasebench.results.result import (
    CURVE,
    UNSEEN,
    Detail,
    MethodRecord,
    Ranking,
    Result,
    Score,
    Status,
    overall_status,
)

#: The section of points on trade-off curves, which comes last.
CURVES = "curves"
#: Names are wrapped to this where a format allows it.
NAME_WIDTH = 32
#: To be first of one would say nothing.
NO_RIVAL = "no rival"


@dataclass
class Figure:
    """One metric of one eraser. It has no mean if a seed failed or was skipped."""

    status: Status | None  # None: not run.
    mean: float | None = None
    spread: float | None = None
    #: Half the width of the 95% interval.
    margin: float | None = None
    floor: float | None = None
    #: Where most seeds' values came from.
    source: str = ""
    place: int | None = None
    undefined: bool = False
    published: float | None = None
    #: Means over the seeds.
    details: dict[str, dict[str, Detail]] = field(default_factory=dict)
    #: Of a score: it lies below that of doing nothing, beyond the paired interval.
    harms: bool = False

    @property
    def is_rising(self) -> bool:
        return is_rising([each.value for each in self.details.get(CURVE, {}).values()])

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.mean is None or self.margin is None:
            return None
        return self.mean - self.margin, self.mean + self.margin

    @property
    def why_none(self) -> str:
        return "undefined" if self.undefined else self.status or "not run"


@dataclass
class Standing:
    """Where the audit puts an eraser."""

    score: Figure
    #: What it is ranked by, on each dataset.
    merits: list[Sampled] = field(default_factory=list)
    #: The best and the worst place that paired intervals leave open.
    places: tuple[int, int] | None = None
    tied_with: list[str] = field(default_factory=list)
    #: Why it has no place: a word for the table.
    left_out: str = ""
    on_front: bool = False
    #: The suite's probe reads little, and the attackers clearly more.
    fools_probe: bool = False
    #: It is the control, under a score that doing nothing can win.
    is_baseline: bool = False

    @property
    def qualifies(self) -> bool:
        """It has a place, or lacks only a rival for one."""
        return bool(self.places) or self.left_out == NO_RIVAL


@dataclass
class Row:
    #: As flags give it, and as tables show it.
    label: str
    shown: str
    eraser: MethodRecord
    #: By seed, and then by the metric's label.
    scores: dict[int, dict[str, Score]]
    figures: list[Figure]
    #: The same eraser has newer results, from other code or parameters.
    superseded: bool
    standing: Standing | None = None
    threads: int = 1
    #: The reader asked to see it stand out.
    is_marked: bool = False
    #: Whether its output stays in the input's space on every seed, and its largest saved size.
    same_space: bool = False
    saved_bytes: int | None = None

    @property
    def family(self) -> str:
        return "control" if self.eraser.is_control else self.eraser.family or "other"

    @property
    def competes(self) -> bool:
        return not self.eraser.is_control or bool(self.standing and self.standing.is_baseline)

    @property
    def controls_last(self) -> tuple[tuple[bool, str], bool]:
        """A sort key that puts each section's winner above its controls."""
        return self.section_order, not self.competes

    @property
    def seeds(self) -> int:
        return len(self.scores)

    @property
    def status(self) -> Status:
        return overall_status({figure.status for figure in self.figures})

    @property
    def section(self) -> str:
        """Erasers that see more labels compete among themselves only."""
        if self.eraser.curve:
            return CURVES
        sorts = {"oracle": self.eraser.needs_concept, "uses task labels": self.eraser.needs_task}
        return ", ".join(sort for sort, applies in sorts.items() if applies)

    @property
    def section_order(self) -> tuple[bool, str]:
        return self.section == CURVES, self.section

    def by_seed(self, metric: str) -> dict[int, Score]:
        return {seed: scores[metric] for seed, scores in self.scores.items() if metric in scores}


@dataclass(frozen=True)
class Caption:
    """Of a table that draws on several datasets' tables. The texts have no full stop."""

    name: str
    title: str
    description: str
    citation: str = ""


@dataclass
class Table:
    #: Any of its results, for what they all share.
    sample: Result
    #: Any score of each column, for its heading, direction and format.
    columns: list[Score]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The metric whose parts are the columns, if this table breaks one down.
    breakdown_of: Score | None = None
    #: Set if the table has the columns that its suite ranks by.
    ranking: Ranking | None = None
    #: Rows are ranked by retention within this much leakage, and not by score.
    budget: float | None = None
    #: It ranks across a suite's datasets, which are its columns.
    is_overall: bool = False
    caption: Caption | None = None
    #: In a paper's table, the dataset above each column.
    groups: list[str] = field(default_factory=list)
    #: Results from other data of the same name were left out.
    has_other_versions: bool = False

    @property
    def caveats(self) -> list[str]:
        """The notes on its data that even the shortest table shows."""
        notes = self.sample.data.notes if self.sample.data else []
        other = "Results from another version of this data are only in --details."
        return [
            *(e for e in notes if "SAMPLE" in e or "model-labelled" in e),
            *(self.sample.data.warnings if self.sample.data else ()),
            *[other] * self.has_other_versions,
        ]

    @property
    def subject(self) -> str:
        if self.caption:
            return self.caption.name
        return f"(overall){self.mark}" if self.is_overall else self.sample.dataset.label

    @property
    def mark(self) -> str:
        """What sets its series apart from another of the same suite."""
        return UNSEEN * self.sample.withholds_class

    @property
    def product(self) -> Ranking | None:
        """Its suite's ranking, if that is by a product of metrics and not by the audit."""
        ranking = self.sample.ranking
        return ranking if ranking and ranking.product else None

    @property
    def is_of_dataset(self) -> bool:
        return not (self.caption or self.is_overall or self.breakdown_of)

    @property
    def curves(self) -> dict[str, list[Row]]:
        """By the swept eraser's label, its points in the order of their parameter."""
        curves: dict[str, list[Row]] = {}
        for row in self.rows:
            if row.eraser.curve and row.status == "ok":
                curves.setdefault(row.eraser.curve.of, []).append(row)
        return curves

    def figure(self, row: Row, metric: str | None) -> Figure:
        labels = [column.label for column in self.columns]
        return row.figures[labels.index(metric)] if metric in labels else Figure(None)
