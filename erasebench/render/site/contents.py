"""Which pages the site has, and which results stand on each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from erasebench.files import file_name
from erasebench.ranking.choosing import one_for_each_dataset
from erasebench.ranking.grouping import grouped
from erasebench.ranking.overall import short_name
from erasebench.ranking.summary import shared_tables, summary_table
from erasebench.ranking.table import Row, Table
from erasebench.results.result import MethodRecord, Result

#: The family of erasers that only try to fool the audit. Tables of mostly such are the red team's.
CHEAT = "cheat"


@dataclass(eq=False)
class Series:
    """The tables of one suite, profile and protocol."""

    tables: list[Table]
    path: str = ""
    datasets: list["DatasetPage"] = field(default_factory=list)

    @property
    def sample(self) -> Result:
        return self.tables[0].sample

    @property
    def rows(self) -> list[Row]:
        return [row for table in self.tables for row in table.rows]

    @cached_property
    def is_tuned(self) -> bool:
        return any(row.eraser.tuning for row in self.rows)

    @property
    def tuned_datasets(self) -> list[str]:
        return [e.name for e in self.datasets if any(row.eraser.tuning for row in e.table.rows)]

    @property
    def is_red_team(self) -> bool:
        return 2 * sum(row.family == CHEAT for row in self.rows) > len(self.rows)

    @property
    def name(self) -> str:
        return self.sample.suite + ", with tuning" * self.is_tuned + self.tables[0].mark

    @cached_property
    def summary(self) -> Table | None:
        return summary_table(one_for_each_dataset(self.tables))

    @cached_property
    def summarised(self) -> list[Table]:
        return shared_tables(one_for_each_dataset(self.tables))

    @property
    def leaders(self) -> list[Row]:
        return leaders(self.summary) if self.summary else []

    @property
    def weight(self) -> tuple[bool, bool, bool, int, int]:
        """The series that says most of its job has the highest."""
        sample, has_labels = self.sample, not any(row.eraser.guide for row in self.rows)
        is_thorough = sample.profile != "quick"
        return (
            not sample.withholds_class,
            has_labels,
            is_thorough,
            sample.protocol,
            len(self.tables),
        )


@dataclass(eq=False)
class DatasetPage:
    table: Table
    series: Series
    path: str
    name: str
    breakdowns: list[Table]


@dataclass
class MethodPage:
    path: str
    #: The weightiest series comes first.
    results: list[tuple[DatasetPage, Row]]

    @property
    def eraser(self) -> MethodRecord:
        """With its defaults if it ran with them, and with a description if a result has one."""
        records = (row.eraser for _, row in self.results)
        return max(records, key=lambda each: (bool(each.description), each.label == each.name))


class Contents:
    def __init__(self, details: Sequence[Table]) -> None:
        loaded = [each for each in details if each.is_of_dataset and each.sample.data]
        every = [*map(Series, grouped(loaded, lambda each: each.sample.series).values())]
        every.sort(key=lambda each: each.weight, reverse=True)
        self.red_team = [each for each in every if each.is_red_team]
        self.series = [each for each in every if not each.is_red_team]
        self._paths: set[str] = set()
        breakdowns = grouped((each for each in details if each.breakdown_of), _identity)
        for series in self.series:
            sample = series.sample
            marks = ["unseen"] * sample.withholds_class + ["tuned"] * series.is_tuned
            marks += [sample.profile, f"protocol-{sample.protocol}"]
            series.path = self._path("rankings", sample.suite, marks)
            for table in series.tables:
                name = short_name(table, series.tables)
                path = self._path(
                    "datasets", name, [*marks, sample.suite, str(_identity(table)[-1])]
                )
                parts = breakdowns.get(_identity(table), [])
                series.datasets.append(DatasetPage(table, series, path, name, parts))
        self.datasets = [page for series in self.series for page in series.datasets]
        results = ((page, row) for page in self.datasets for row in entrants(page.table))
        by_name = grouped(results, lambda pair: pair[1].eraser.name)
        self.methods = {
            name: MethodPage(self._path("methods", name, []), by_name[name])
            for name in sorted(by_name)
        }

    @property
    def jobs(self) -> dict[str, list[Series]]:
        """By the metrics of a score of its own, or "" for the audit's: a series for each kind."""
        ranked = [e for e in self.series if e.leaders and not e.sample.withholds_class]
        by_score = grouped(ranked, lambda each: score_name(each.tables[0]))
        return {name: [*_one_for_each_kind(by_score[name])] for name in by_score}

    def fullest(self, papers: Sequence[Table]) -> list[Table]:
        """Return each table of a paper once, from the weightiest series that fills it."""
        weights = {series.sample.series: series.weight for series in self.series}

        def title(table: Table) -> tuple[str, str]:
            return table.sample.suite, table.caption.title if table.caption else ""

        versions = grouped((table for table in papers if table.sample.series in weights), title)
        return [
            max(tables, key=lambda table: weights[table.sample.series])
            for tables in versions.values()
        ]

    def _path(self, folder: str, name: str, marks: Sequence[str]) -> str:
        """The first page of a name gets the plain path, and later ones as few marks as it takes."""
        words = [*map(file_name, (name, *marks))]
        tries = (f"{folder}/{'-'.join(words[: end + 1])}.html" for end in range(len(words)))
        self._paths.add(path := next(each for each in tries if each not in self._paths))
        return path


def score_name(table: Table) -> str:
    return " × ".join(table.product.product) if table.product else ""


def entrants(table: Table) -> list[Row]:
    return [row for row in table.rows if not (row.superseded or row.eraser.curve)]


def leaders(table: Table) -> list[Row]:
    """Those with a place in the main ranking, best first."""
    return [e for e in table.rows if e.standing and e.standing.qualifies and not e.section]


def _one_for_each_kind(series: Iterable[Series]) -> Iterable[Series]:
    by_kind = grouped(
        series, lambda each: each.sample.data.concept_kind if each.sample.data else ""
    )
    return (by_kind[kind][0] for kind in sorted(by_kind))


def _identity(table: Table) -> tuple[object, ...]:
    sample = table.sample
    return sample.series, sample.dataset.label, sample.data and sample.data.table_id
