"""Decide which pages the site has, and which results stand on each.

A *series* is a suite (a list of datasets, erasers and metrics) under one profile (the size of a
run) and one protocol (the rules for auditing). The *red team* are erasers that only try to fool the
audit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from erasebench.files import file_name
from erasebench.ranking.budget import BudgetRanking, rank_within_budget, second_ranking_of
from erasebench.ranking.datasets import main_versions
from erasebench.ranking.gaming import GamingVerdict, gaming_verdict
from erasebench.ranking.grouping import group_by
from erasebench.ranking.overall import OverallEntry, OverallRanking, rank_overall
from erasebench.ranking.standings import DatasetRanking, MethodResults
from erasebench.render.builders.budget import budget_heading, budget_sentence, budget_table
from erasebench.render.builders.common import Display
from erasebench.render.builders.dataset import (
    attacker_rows_table,
    breakdown_table,
    dataset_table,
    seeds_table,
)
from erasebench.render.builders.overall import short_name, summary_table
from erasebench.render.site.reproduction import with_our_names
from erasebench.render.table import Table
from erasebench.results.paper import PAPER_PROFILE
from erasebench.results.result import Cited, DataRecord, MethodRecord, Series
from erasebench.results.scoring import ScoringRule


class SecondRanking(NamedTuple):
    """What a page shows of who keeps most within the suite's leakage budget."""

    heading: str
    #: Names the winner, or says why there is none.
    sentence: str
    #: None if no eraser qualifies.
    table: Table | None

    @classmethod
    def of(cls, ranking: BudgetRanking | None, first: Table, display: Display) -> Self | None:
        """Describe a ranking that goes with the table `first`, or return None if there is none."""
        if ranking is None:
            return None
        table = budget_table(ranking, first, display) if ranking.qualified else None
        return cls(budget_heading(ranking), budget_sentence(ranking), table)


@dataclass(eq=False)
class SuitePage:
    """The page of one series: a suite under one profile and protocol."""

    rankings: Sequence[DatasetRanking]
    display: Display
    #: The page's path within the site. Empty for the red team's suites, which share one page.
    path: str = ""
    datasets: list["DatasetPage"] = field(default_factory=list)

    @property
    def series(self) -> Series:
        """The suite, profile and protocol."""
        return self.rankings[0].series

    @property
    def concept_kind(self) -> str:
        """The kind of concept that the suite erases."""
        return self.datasets[0].data.concept_kind

    @property
    def is_inside_model(self) -> bool:
        """Whether the rows are a model's states, so that an eraser is used within that model."""
        return self.datasets[0].data.has_behaviour

    @property
    def rule(self) -> ScoringRule | None:
        """The rule by which the suite scores erasers, if any dataset is ranked."""
        return next((dataset.ranking.rule for dataset in self.rankings if dataset.ranking), None)

    @property
    def hides_concept(self) -> bool:
        """Whether the suite's goal is that nobody can read the concept."""
        return self.rule is not None and self.rule.hides_concept

    @property
    def is_guided(self) -> bool:
        """Whether any eraser was fitted on a finder's guesses, and not on the true labels."""
        return any(method.record.guide for method in self._methods)

    @property
    def is_red_team(self) -> bool:
        """Whether the suite declares that it only tests whether the score can be gamed."""
        return all(ranking.newest.suite_role == "red-team" for ranking in self.rankings)

    @cached_property
    def is_tuned(self) -> bool:
        """Whether any eraser's parameters were tuned."""
        return any(ranking.is_tuned for ranking in self.rankings)

    @cached_property
    def tuned_datasets(self) -> list[str]:
        """The names of the datasets on which any eraser was tuned."""
        return [page.name for page in self.datasets if page.dataset.is_tuned]

    @cached_property
    def seeds_text(self) -> str:
        """How many seeds the erasers ran with, as in "1 seed" or "1 to 3 seeds"."""
        counts = [len(method.scores) for method in self._methods if not method.record.curve]
        if max(counts) == 1:
            return "1 seed"
        if min(counts) == max(counts):
            return f"{max(counts)} seeds"
        return f"{min(counts)} to {max(counts)} seeds"

    @property
    def factors(self) -> tuple[str, ...]:
        """The labels of the metrics that the score is made of, if any dataset is ranked."""
        return self.rule.factors if self.rule else ()

    @cached_property
    def overall(self) -> OverallRanking | None:
        """The overall ranking, or None if no dataset has ranks."""
        return rank_overall(main_versions(self.rankings, self.display.highlighted))

    @cached_property
    def summary(self) -> Table | None:
        """The table of the overall ranking."""
        return summary_table(self.overall, self.display) if self.overall else None

    @cached_property
    def modality_summaries(self) -> dict[str, Table]:
        """The table of the ranking on each kind of data, if there are several kinds."""
        rankings = self.overall.by_modality if self.overall else {}
        return {name: summary_table(ranking, self.display) for name, ranking in rankings.items()}

    @cached_property
    def second(self) -> SecondRanking | None:
        """The overall ranking within the suite's leakage budget, if the suite has one."""
        if self.overall is None or self.summary is None:
            return None
        return SecondRanking.of(second_ranking_of(self.overall), self.summary, self.display)

    @cached_property
    def modality_seconds(self) -> dict[str, SecondRanking | None]:
        """The ranking within the budget on each kind of data, if there are several kinds."""
        rankings = self.overall.by_modality if self.overall else {}
        return {
            name: SecondRanking.of(
                second_ranking_of(ranking), self.modality_summaries[name], self.display
            )
            for name, ranking in rankings.items()
        }

    @cached_property
    def weight(self) -> tuple[bool, bool, bool, int, int]:
        """A sort key that is highest for the most informative series, which the site shows first.

        It prefers, in this order: erasers that were fitted on all classes, true labels over a
        finder's guesses, a profile other than quick, the newest protocol, and the most datasets.
        """
        return (
            not self.series.is_on_unseen_class,
            not self.is_guided,
            self.series.profile != "quick",
            self.series.protocol,
            len(self.rankings),
        )

    def pages_of(self, datasets: Sequence[DatasetRanking]) -> list["DatasetPage"]:
        """Return the pages of these of its datasets."""
        return [page for page in self.datasets if page.dataset in datasets]

    @property
    def _methods(self) -> list[MethodResults]:
        """Every method's results on every dataset."""
        return [method for ranking in self.rankings for method in ranking.methods]


@dataclass(eq=False)
class DatasetPage:
    """The page of one dataset in one series."""

    dataset: DatasetRanking
    suite: SuitePage
    name: str
    #: The page's path within the site. Empty for the red team's datasets, which share one page.
    path: str = ""

    @property
    def record(self) -> Cited:
        """The dataset plugin as it ran, with its description and citation."""
        return self.dataset.newest.dataset

    @property
    def data(self) -> DataRecord:
        """The data's concept and size. Only datasets that were loaded have a page."""
        assert self.dataset.newest.data is not None
        return self.dataset.newest.data

    @cached_property
    def gaming(self) -> GamingVerdict | None:
        """Whether the score can be gamed here, if the red team's cheats ran here."""
        return gaming_verdict(self.dataset)

    def has_other_rows_than(self, other: "DatasetPage") -> bool:
        """Return whether the two pages' results are known to be of other rows, or another split."""
        ours = self.data
        theirs = other.data
        if (ours.rows, ours.spare_rows) != (theirs.rows, theirs.spare_rows):
            return True
        # Under an earlier protocol, the same rows could have another checksum.
        is_comparable = self.suite.series.protocol == other.suite.series.protocol
        return is_comparable and ours.checksum != theirs.checksum

    @cached_property
    def table(self) -> Table:
        """The dataset's leaderboard."""
        return dataset_table(self.dataset, self.suite.display)

    @cached_property
    def second(self) -> SecondRanking | None:
        """The dataset's ranking within the suite's leakage budget, if the suite has one."""
        return SecondRanking.of(rank_within_budget([self.dataset]), self.table, self.suite.display)

    @property
    def closer_looks(self) -> list[Table]:
        """The tables of leakage by the attackers' rows, and of the score by seed."""
        display = self.suite.display
        return [attacker_rows_table(self.dataset, display), seeds_table(self.dataset, display)]

    @property
    def breakdowns(self) -> list[tuple[str, Table]]:
        """The heading of each metric that has parts, with the table of those parts."""
        return [
            (breakdown.metric.heading, breakdown_table(self.dataset, breakdown, self.suite.display))
            for breakdown in self.dataset.breakdowns
        ]


class Appearance(NamedTuple):
    """A method's results on one dataset, with that dataset's page."""

    page: DatasetPage
    method: MethodResults


@dataclass
class MethodPage:
    """The page of one eraser, with its results under all settings."""

    path: str
    #: In the order of the site's suites.
    appearances: Sequence[Appearance]

    @cached_property
    def record(self) -> MethodRecord:
        """The record to describe the eraser by, preferring one with a description and defaults."""
        records = ((method.at_defaults or method).record for _, method in self.appearances)
        return max(
            records, key=lambda record: (bool(record.description), record.label == record.name)
        )

    @property
    def family(self) -> str:
        """The family under which the list of methods shows it."""
        return self.appearances[0].method.family

    @property
    def by_suite(self) -> dict[SuitePage, list[Appearance]]:
        """Its appearances in each suite."""
        return group_by(self.appearances, lambda appearance: appearance.page.suite)

    @cached_property
    def successes(self) -> list[tuple[DatasetRanking, MethodResults]]:
        """Each dataset on which it gave scores from the true labels, with its results there."""
        return [
            (page.dataset, method)
            for page, method in self.appearances
            if method.status == "ok" and not method.record.guide
        ]

    @cached_property
    def overall_entries(self) -> list[tuple[SuitePage, OverallEntry]]:
        """Its entries in each suite's most informative overall ranking, from the true labels."""
        entries = []
        for runs in group_by(self.by_suite, lambda suite: suite.series.suite).values():
            suite = runs[0]
            for entry in suite.overall.entries if suite.overall else ():
                record = entry.method.record
                if record.name == self.record.name and not record.guide:
                    entries.append((suite, entry))
        return entries

    @cached_property
    def example(self) -> Appearance | None:
        """Its results that a command should follow, preferring a suite that hides a concept.

        They are of a fit on the true labels, and at the default settings if there is such a fit.
        """
        fitted = [
            Appearance(page, method)
            for page, method in self.appearances
            if method.status == "ok" and not (method.record.guide or method.record.is_from_file)
        ]
        return max(
            fitted,
            key=lambda example: (
                example.page.suite.hides_concept,
                example.method.record.label == self.record.name,
            ),
            default=None,
        )

    @property
    def concept_kinds(self) -> list[str]:
        """The kinds of concept on which it gave scores."""
        loaded = (dataset.newest.data for dataset, _ in self.successes)
        return sorted({data.concept_kind for data in loaded if data})


class Contents:
    """All pages of the site, with the tables of the papers and of the finders."""

    def __init__(
        self,
        datasets: Iterable[DatasetRanking],
        paper_tables: Iterable[Table],
        finder_tables: Sequence[Table],
        display: Display,
    ) -> None:
        self.display = display
        self.finder_tables = finder_tables
        # The paper profile's results fill the papers' tables, and enter no ranking.
        loaded = (
            dataset
            for dataset in datasets
            if dataset.is_loaded and dataset.series.profile != PAPER_PROFILE
        )
        by_series = group_by(loaded, lambda dataset: dataset.series)
        suites = [SuitePage(rankings, display) for rankings in by_series.values()]
        suites.sort(key=lambda suite: suite.weight, reverse=True)
        for suite in suites:
            suite.datasets = [
                DatasetPage(dataset, suite, short_name(dataset, suite.rankings))
                for dataset in suite.rankings
            ]
        self.red_team = [suite for suite in suites if suite.is_red_team]
        #: In the order of their `weight`, highest first.
        self.suites = [suite for suite in suites if not suite.is_red_team]
        self.datasets = [page for suite in self.suites for page in suite.datasets]
        self.papers = [with_our_names(table) for table in self.best_paper_tables(paper_tables)]

        self._taken_paths: set[str] = set()
        for suite in self.suites:
            self._assign_paths(suite)
        appearances = (
            Appearance(page, method) for page in self.datasets for method in page.dataset.entrants
        )
        by_name = group_by(appearances, lambda appearance: appearance.method.record.name)
        #: By the eraser's name.
        self.methods = {
            name: MethodPage(self._new_path("methods", name, qualifiers=[]), by_name[name])
            for name in sorted(by_name)
        }

    @property
    def runs_by_suite(self) -> dict[str, list[SuitePage]]:
        """Each suite's series by its name. Suites that hide a concept by its labels come first."""
        runs = group_by(self.suites, lambda suite: suite.series.suite)
        names = sorted(
            runs, key=lambda name: (runs[name][0].is_guided, not runs[name][0].hides_concept, name)
        )
        return {name: runs[name] for name in names}

    @property
    def red_team_datasets(self) -> list[DatasetPage]:
        """The datasets of all of the red team's suites."""
        return [page for suite in self.red_team for page in suite.datasets]

    def namesakes_of(self, page: DatasetPage) -> list[DatasetPage]:
        """Return the pages of the same dataset plugin, with the most informative series first."""
        return [other for other in self.datasets if other.record.name == page.record.name]

    def best_paper_tables(self, tables: Iterable[Table]) -> list[Table]:
        """Return each table of a paper once, from the best series that fills it.

        That is the paper profile, of the newest protocol, or else the series of highest `weight`.
        """
        weights = {suite.series: suite.weight for suite in self.suites}

        def preference(table: Table) -> tuple[int, ...]:
            """Return a key that is highest for the best version, and empty for an unfit one."""
            series = table.datasets[0].series
            if series.profile == PAPER_PROFILE:
                return True, series.protocol
            return (False, *weights[series]) if series in weights else ()

        versions = group_by(
            filter(preference, tables),
            lambda table: (table.datasets[0].series.suite, table.caption.heading),
        )
        return [max(alike, key=preference) for alike in versions.values()]

    def _assign_paths(self, suite: SuitePage) -> None:
        """Give paths to the page of a suite and to those of its datasets."""
        series = suite.series
        qualifiers = []
        if series.is_on_unseen_class:
            qualifiers.append("unseen")
        if suite.is_tuned:
            qualifiers.append("tuned")
        qualifiers += [series.profile, f"protocol-{series.protocol}"]
        suite.path = self._new_path("rankings", series.suite, qualifiers)
        for page in suite.datasets:
            further = [series.suite, page.data.table_id]
            page.path = self._new_path("datasets", page.name, qualifiers + further)

    def _new_path(self, folder: str, name: str, qualifiers: Sequence[str]) -> str:
        """Reserve and return an unused path: the name, with as few qualifiers as that takes."""
        words = [file_name(word) for word in (name, *qualifiers)]
        paths = (f"{folder}/{'-'.join(words[:count])}.html" for count in range(1, len(words) + 1))
        path = next(path for path in paths if path not in self._taken_paths)
        self._taken_paths.add(path)
        return path
