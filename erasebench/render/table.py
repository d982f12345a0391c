"""The table that every output format renders: typed columns, rows, notes and a caption.

A dataset's leaderboard, an overall ranking, a paper's table, the finders' tables, a study and a
summary of tuning are all a `Table`. It holds numbers and facts, and no text of any one format.

A *standing* is a method's score and rank. A *control* is a point of reference, such as the
untouched vectors. A *finder* scores texts for identity groups, such as gender/female. A *series* is
a suite under one profile and protocol.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from erasebench.ranking.estimates import Estimate
from erasebench.ranking.standings import (
    DatasetRanking,
    MethodResults,
    Section,
    Standing,
    competes,
)
from erasebench.ranking.verdicts import Verdict
from erasebench.results.notes import Note
from erasebench.results.result import Series, Status, overall_status


class TableKind(Enum):
    """What a table shows."""

    #: The erasers on one dataset, with every metric.
    DATASET = auto()
    #: The erasers that meet the suite's leakage budget on one dataset.
    BUDGET = auto()
    #: The parts of one metric on one dataset.
    BREAKDOWN = auto()
    #: An overall ranking, or that on one kind of data, with every method's score on each dataset.
    OVERALL = auto()
    #: An overall ranking in short, with only the methods that have a score.
    SUMMARY = auto()
    #: Our numbers in the layout of a paper's table.
    PAPER = auto()
    #: Anything whose rows are no erasers' standings, such as the finders' tables or a study's.
    PLAIN = auto()


class ColumnKind(Enum):
    """What a column holds, which decides how it is written and whether it may be folded away."""

    #: The number of seeds, where the rows differ in it.
    SEEDS = auto()
    RANK = auto()
    SCORE = auto()
    #: A metric that the score is made of.
    FACTOR = auto()
    #: A further result of the attackers, in a table that is ranked by leakage.
    ATTACK = auto()
    #: Any other number.
    METRIC = auto()
    #: The methods' ranks on one kind of data, in an overall ranking.
    MODALITY = auto()
    #: What the methods are ranked by, on one dataset of an overall ranking.
    DATASET = auto()
    #: Whether a row's numbers on one dataset agree with a paper's.
    VERDICT = auto()


class Mark(Enum):
    """A sign after a value. The legend explains each."""

    #: No other method is as good on every metric of the score, and better on one.
    ON_FRONT = "*"
    #: Leakage was still rising as the attackers got more rows.
    RISING = "^"
    #: The suite's probe, one weak attacker, says "erased", and the other attackers disagree.
    FOOLS_PROBE = "!"
    #: The score is clearly below the score of doing nothing.
    HARM = "harm"
    #: The upper bound on this leakage is within the budget too.
    PROVEN = "proven"
    #: The value is further from the paper's number than the metric's tolerance.
    DIFFERS = "≠"


class Coverage(NamedTuple):
    """How many of its row's identity groups a finder's value covers, if it does not cover all."""

    covered: int
    total: int


@dataclass(frozen=True)
class Number:
    """A mean with its uncertainty, or the reason why there is none."""

    estimate: Estimate
    marks: frozenset[Mark] = frozenset()
    #: 1, 2 or 3 if it is among the best three of its column.
    top_rank: int | None = None
    coverage: Coverage | None = None

    @classmethod
    def exact(cls, value: float) -> "Number":
        """Return a number that has no spread and no interval."""
        return cls(Estimate("ok", value))


@dataclass(frozen=True)
class Quartiles:
    """The median of some values, with their lower and upper quartiles."""

    lower: float
    median: float
    upper: float
    coverage: Coverage | None = None


@dataclass(frozen=True)
class Rank:
    """A method's best and worst possible rank, or a word for why it has none."""

    ranks: tuple[int, int] | None
    reason: str = ""
    marks: frozenset[Mark] = frozenset()
    #: What it is ranked by, if no other column has that. Only CSV and the data frame show it.
    merit: Estimate | None = None


Value = Number | Quartiles | Rank | Verdict | str


@dataclass(frozen=True, eq=False)
class Column:
    """A column's heading, and how its values are written."""

    heading: str
    kind: ColumnKind = ColumnKind.METRIC
    #: The column's name in CSV and in the data frame. Without one, those leave the column out.
    key: str = ""
    #: The label of the metric that the values come from, by which --metric selects the column.
    metric: str = ""
    number_format: str = ".2f"
    #: The format of a paper's numbers in this column, if it differs from `number_format`.
    paper_format: str = ""
    #: None if the heading is to show no direction.
    higher_is_better: bool | None = None
    #: It holds words, which are aligned to the left.
    is_text: bool = False
    #: A heading that it shares with its neighbours, such as a dataset of a paper.
    group: str = ""
    #: A sentence for the legend of any table that has this column.
    legend: str = ""


@dataclass(frozen=True)
class Row:
    """A row's name, its values, and the method that it shows."""

    #: One text for each of the table's `name_headings`.
    names: tuple[str, ...]
    #: A column that is missing here is empty.
    values: Mapping[Column, Value]
    #: The eraser whose results these are, and its standing in this table, if it has them.
    method: MethodResults | None = None
    standing: Standing | None = None
    #: Its standing in the second ranking on the same datasets, which is within a leakage budget.
    budget_standing: Standing | None = None
    #: The part of the table that it stands in.
    section: Section = Section.MAIN
    #: The reader asked to see it stand out.
    is_highlighted: bool = False
    #: A paper's numbers for the same method, and the name of a line that holds them.
    paper_values: Mapping[Column, float] = field(default_factory=dict)
    paper_name: str = ""

    @property
    def competes(self) -> bool:
        """Whether the row may get a rank, as a control usually may not."""
        return self.method is None or competes(self.method, self.standing)

    def estimate(self, column: Column) -> Estimate | None:
        """Return the estimate in this column, or None if the row has no number there."""
        value = self.values.get(column)
        return value.estimate if isinstance(value, Number) else None


@dataclass(frozen=True)
class Caption:
    """The texts that name a table and say how to read it."""

    #: What the table shows, such as "Table 1 of the KRaM paper: erasing a number".
    heading: str
    #: One or more sentences that follow the title.
    description: str = ""
    #: A few words that identify it in CSV, in the data frame and in LaTeX's labels.
    subject: str = ""
    #: What the values are, in one sentence without a full stop. LaTeX's short captions use it.
    basis: str = ""
    #: The reference of its dataset or paper.
    citation: str = ""
    #: How its results were made, such as "suite vector, profile quick, protocol 3".
    settings: str = ""

    @property
    def title(self) -> str:
        """The heading, followed by the settings in brackets."""
        return f"{self.heading} ({self.settings})" if self.settings else self.heading


@dataclass(frozen=True)
class Table:
    """Rows of values under typed columns, with a caption and notes."""

    caption: Caption
    columns: Sequence[Column]
    rows: Sequence[Row]
    kind: TableKind = TableKind.PLAIN
    #: The headings of the columns at the left that name the rows. If the table is too wide and is
    #: split, each piece repeats those columns.
    name_headings: Sequence[str] = ("Method",)
    notes: Sequence[Note] = ()
    #: The notes on its data that it must show wherever it stands alone, as a LaTeX float does.
    caveats: Sequence[Note] = ()
    #: How to read it. A format that shows several tables may say each of these once for all.
    legend: Sequence[Note] = ()
    series: Series | None = None
    #: The standings that it was built from.
    datasets: Sequence[DatasetRanking] = ()
    #: If its data could not be loaded: "skipped" or "failed", which then holds for every method.
    status_without_data: Status | None = None

    @property
    def is_ranked(self) -> bool:
        """Whether it has a column of ranks."""
        return any(column.kind is ColumnKind.RANK for column in self.columns)

    @property
    def is_of_one_dataset(self) -> bool:
        """Whether it is one of a dataset's own tables, as opposed to one that may span several."""
        return self.kind in (TableKind.DATASET, TableKind.BUDGET, TableKind.BREAKDOWN)

    @property
    def has_groups(self) -> bool:
        """Whether its columns stand under shared headings."""
        return any(column.group for column in self.columns)

    @property
    def modality(self) -> str:
        """The kind of data that all its datasets declare, or "" if they do not all declare one."""
        modalities = {dataset.record.modality for dataset in self.datasets}
        return modalities.pop() if len(modalities) == 1 else ""

    @property
    def methods(self) -> list[MethodResults]:
        """The erasers that its rows show."""
        return [row.method for row in self.rows if row.method]

    @property
    def curves(self) -> dict[str, list[MethodResults]]:
        """The points of each trade-off curve in their parameter's order, by the eraser's label.

        A trade-off curve is one eraser at several values of a parameter.
        """
        curves: dict[str, list[MethodResults]] = {}
        for method in self.methods:
            if method.record.curve and method.status == "ok":
                curves.setdefault(method.record.curve.of, []).append(method)
        return curves

    def columns_of(self, *kinds: ColumnKind) -> list[Column]:
        """Return its columns of these kinds."""
        return [column for column in self.columns if column.kind in kinds]

    def with_columns(self, columns: Iterable[Column]) -> "Table":
        """Return the table with only these of its columns."""
        return replace(self, columns=list(columns))

    def with_winners_first(self) -> "Table":
        """Return the table with each section's controls below its ranked rows."""
        if not self.is_ranked:
            return self
        rows = sorted(self.rows, key=lambda row: (row.section.position, not row.competes))
        return replace(self, rows=rows)

    def status_of(self, row: Row) -> Status:
        """Return "failed" if any of a row's metrics here failed, or else "ok" if any has a mean."""
        estimates = (row.estimate(column) for column in self.columns if column.key)
        return overall_status({estimate.status for estimate in estimates if estimate})


def text_table(
    caption: Caption,
    headings: Sequence[str],
    lines: Iterable[Sequence[str]],
    notes: Sequence[Note] = (),
) -> Table:
    """Return a table of values that are text already. Each line's first text names its row."""
    columns = [Column(heading) for heading in headings[1:]]
    rows = [Row((name,), dict(zip(columns, texts, strict=True))) for name, *texts in lines]
    return Table(caption, columns, rows, name_headings=headings[:1], notes=notes)
