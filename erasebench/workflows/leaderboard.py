"""`leaderboard`: rank stored results, and render them. It loads no plugin and no torch.

A `View` says what to show. A `Board` holds the standings of some results, and lays them out in
tables for one view: as a summary, as a paper's tables, or with all details.

A *series* is a suite under one profile and protocol, and only results of one series are ranked
together. A *label* is a plugin's name with its parameters. A *finder* scores texts for identity
groups. It has tables of its own, although its stored results describe it in the field `eraser`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from erasebench.errors import InputError, unknown_name
from erasebench.files import write_atomically
from erasebench.log import log, warn, warnings_on_screen
from erasebench.ranking.budget import rank_within_budget, second_ranking_of
from erasebench.ranking.datasets import main_versions, rank_datasets
from erasebench.ranking.finders import Observation, finder_series, select_test_sets
from erasebench.ranking.grouping import group_by
from erasebench.ranking.identities import unify_labels
from erasebench.ranking.overall import OverallRanking, rank_highlighted, rank_overall
from erasebench.ranking.selection import matching_labels, select_series
from erasebench.ranking.standings import DatasetRanking
from erasebench.render import latex, markdown, spreadsheet, terminal
from erasebench.render.builders.budget import with_second_ranking
from erasebench.render.builders.common import Display
from erasebench.render.builders.dataset import breakdown_table, dataset_table
from erasebench.render.builders.finders import finder_tables
from erasebench.render.builders.overall import modality_tables, overall_table, summary_table
from erasebench.render.builders.paper import PaperLayout, paper_table
from erasebench.render.figures.files import write_figures
from erasebench.render.filters import only_erasers, only_metrics, without_last_rows
from erasebench.render.table import Table, TableKind
from erasebench.results.migrations import with_papers
from erasebench.results.packs import read_results
from erasebench.results.paper import PAPER_PROFILE, Paper, require_known_tables
from erasebench.results.result import Result, Series

if TYPE_CHECKING:
    import pandas as pd

    from erasebench.planning.suite import Suite

LAYOUTS = ("summary", "paper", "details")
FORMATS = ("terminal", "md", "csv", "tex", "html")
#: The most lines and columns that a summary takes of a terminal.
LINES = 70
COLUMNS = 100
_BIB_HEADER = "% Written by erasebench.\n\n"


@dataclass(frozen=True, kw_only=True)
class View:
    """What to show of some results. The fields are named after the flags of `leaderboard`."""

    #: One of `LAYOUTS`. None is like "details", except that in LaTeX a dataset's table then shows
    #: only the rank, the score and the metrics that the score is made of.
    layout: str | None = None
    suite: str | None = None
    profile: str | None = None
    #: The names of the paper's tables to show, if not all.
    tables: Sequence[str] = ()
    datasets: Sequence[str] = ()
    erasers: Sequence[str] = ()
    metrics: Sequence[str] = ()
    highlight: Sequence[str] = ()
    #: The labels of erasers to add below the paper's own in a paper's tables. Highlighted erasers
    #: are added too. This field has no flag.
    added: Sequence[str] = ()
    paper_values: bool = True
    max_leakage: float | None = None

    def __post_init__(self) -> None:
        budget = self.max_leakage
        if budget is not None and not (isinstance(budget, Real) and 0 <= float(budget) <= 1):
            raise InputError(f"max_leakage must be between 0 and 1, not {budget!r}.")
        if self.layout not in (None, *LAYOUTS):
            raise InputError(unknown_name("layout", str(self.layout), LAYOUTS))

    @property
    def is_detailed(self) -> bool:
        """Whether each dataset gets a table of its own."""
        return self.layout in (None, "details")


class Board:
    """The standings of some results, and their tables for one view."""

    def __init__(self, results: Sequence[Result], view: View) -> None:
        self._view = view
        of_erasers, of_finders = _select(results, view)
        selected = of_erasers + of_finders
        #: The results of the view's suite, profile and datasets.
        self.results = selected
        self._eraser_results = of_erasers
        self._suites = {result.suite for result in selected}

        # Tables give one label to equal methods, and a user may ask for any of their labels.
        methods = []
        if view.erasers or view.highlight:
            methods = [result.eraser for result in (*selected, *unify_labels(selected))]
        self._erasers = matching_labels("eraser", view.erasers, methods)
        highlighted = matching_labels("eraser", view.highlight, methods)
        scores = (score for result in selected for score in result.scores)
        self._metrics = matching_labels("metric", view.metrics, scores)
        self.display = Display(highlighted, shows_paper_values=view.paper_values)

        #: The standings on every dataset, whatever the layout and the filters of rows and columns.
        self.datasets = rank_datasets(of_erasers, view.max_leakage)
        self._finders = finder_series(self._filter_finders(of_finders))

        if view.tables:
            papers = [result.paper for result in of_erasers if result.paper]
            require_known_tables(view.tables, [table for paper in papers for table in paper.tables])
        if view.max_leakage is not None and view.layout == "paper":
            warn("--max-leakage has no effect on a paper's tables, which rank nothing.")
        if any(result.eraser.label in highlighted for result in of_finders):
            warn(
                "--highlight marks only erasers, and no finder. --eraser NAME shows a finder alone."
            )

    @cached_property
    def tables(self) -> list[Table]:
        """The tables of the view's layout, after its filters. The finders' come first."""
        of_erasers = self._filter(self._laid_out())
        of_finders = self.finder_tables
        if not self._view.is_detailed:
            # Only the finders' first table is shown, which follows their paper's layout. It does
            # not name that paper, so it is left out where it would stand among other suites'
            # papers.
            is_among_papers = self._view.layout == "paper" and of_erasers and len(self._suites) > 1
            of_finders = [] if is_among_papers else of_finders[:1]
        if not (of_erasers or of_finders) and (self._view.erasers or self._view.metrics):
            raise InputError("No table has those erasers and metrics. Leave out a filter.")
        return of_finders + of_erasers

    @cached_property
    def detail_tables(self) -> list[Table]:
        """For each suite: every dataset's tables, then the rankings overall and by kind of data."""
        tables = []
        for in_suite in group_by(self.datasets, lambda dataset: dataset.series.suite).values():
            for dataset in in_suite:
                tables += self._tables_of(dataset)
            for series in dict.fromkeys(dataset.series for dataset in in_suite):
                # The overall ranking of a single dataset would only repeat its table.
                if sum(dataset.has_ranks for dataset in self._by_series[series]) > 1:
                    overall = self._overall(series)
                    if overall:
                        tables += self._overall_tables(overall)
        return tables

    @cached_property
    def paper_tables(self) -> list[Table]:
        """Every table of the suites' papers that the results fill."""
        return [table for series in self._shown_series for table in self._paper_tables_of(series)]

    @cached_property
    def finder_tables(self) -> list[Table]:
        """All tables of the finders. Those of the quick profile come last."""
        thorough_first = sorted(
            self._finders, key=lambda finders: finders.series.profile == "quick"
        )
        return [
            table for finders in thorough_first for table in finder_tables(finders, self.display)
        ]

    def text(self, output_format: str, *, ascii_only: bool = False, lines: int = LINES) -> str:
        """Return the tables in one of `FORMATS`. In a terminal, a summary is cut to `lines`."""
        if output_format == "terminal":
            return self._terminal_text(ascii_only=ascii_only, lines=lines)
        if output_format == "md":
            return markdown.render(self.tables)
        if output_format == "csv":
            return spreadsheet.render(self.tables, self._observations)
        if output_format == "tex":
            in_full = self._view.layout == "details" or bool(self._metrics)
            return latex.render(self.tables, in_full=in_full)
        if output_format == "html":
            from erasebench.render import webpage  # Jinja is slow to import.

            return webpage.render(self.tables)
        raise InputError(unknown_name("format", output_format, FORMATS))

    def frame(self) -> "pd.DataFrame":
        """Return the tables as a data frame that prints as a short ranking."""
        from erasebench.render.frame import as_frame, preview_of  # pandas is slow to import.

        short_tables = self.tables
        if self._view.is_detailed:
            summaries = [table for series in self._shown_series for table in self._ranking(series)]
            short_tables = (self._filter(summaries) + self.finder_tables[:1]) or self.tables
        preview = preview_of(short_tables, self.display)
        return as_frame(self.tables, self._observations, preview)

    def report(self) -> str:
        """Return the finders' tables, the papers' and all details as Markdown."""
        return markdown.render(self.finder_tables + self.paper_tables + self.detail_tables)

    def write_bib(self, path: Path) -> None:
        """Write BibTeX for what the LaTeX tables cite. Refuse a file that others wrote."""
        content = path.read_bytes() if path.is_file() else b""
        if content and not content.startswith(_BIB_HEADER.encode()):
            raise InputError(
                f"{path} exists, and erasebench did not write it. Give --bib a new file."
            )
        write_atomically(path, _BIB_HEADER + latex.bib(self.tables))

    @property
    def _observations(self) -> list[Observation]:
        """The finders' values, which CSV and the data frame hold in place of their tables."""
        return [observation for finders in self._finders for observation in finders.observations]

    @property
    def _added(self) -> set[str]:
        """The labels of the erasers that a paper's tables show below the paper's own."""
        return {*self._view.added, *self.display.highlighted, *self._erasers}

    @cached_property
    def _by_series(self) -> dict[Series, list[DatasetRanking]]:
        """One version of each loaded dataset, by series."""
        by_series = group_by(self.datasets, lambda dataset: dataset.series)
        return {
            series: main_versions(datasets, self.display.highlighted)
            for series, datasets in by_series.items()
        }

    @cached_property
    def _shown_series(self) -> list[Series]:
        """The series that have any data. With highlighted erasers, only those that they are in."""
        loaded = [dataset for dataset in self.datasets if dataset.is_loaded]
        with_highlight = [
            dataset for dataset in loaded if any(map(self.display.highlights, dataset.methods))
        ]
        return list(dict.fromkeys(dataset.series for dataset in with_highlight or loaded))

    def _laid_out(self) -> list[Table]:
        """Return the erasers' tables for the view's layout."""
        if self._view.is_detailed:
            return self.detail_tables
        if self._view.layout == "summary":
            return [table for series in self._shown_series for table in self._summary(series)]
        if not (self.paper_tables or self.finder_tables):
            raise InputError(
                "These results fill no table of a paper: their suite declares none, or they lack "
                "its datasets and metrics. Leave out --layout paper."
            )
        return self.paper_tables

    def _tables_of(self, dataset: DatasetRanking) -> list[Table]:
        """Return a dataset's rankings, followed by a table for each metric that has parts."""
        first = dataset_table(dataset, self.display)
        rankings = with_second_ranking(first, rank_within_budget([dataset]), self.display)
        parts = [
            breakdown_table(dataset, breakdown, self.display) for breakdown in dataset.breakdowns
        ]
        return [*rankings, *parts]

    def _overall_tables(self, overall: OverallRanking) -> list[Table]:
        """Return both rankings in full: overall, and then on each kind of data."""
        firsts = [overall_table(overall, self.display), *modality_tables(overall, self.display)]
        tables = []
        for first, ranking in zip(firsts, [overall, *overall.by_modality.values()], strict=True):
            tables += with_second_ranking(first, second_ranking_of(ranking), self.display)
        return tables

    def _overall(self, series: Series) -> OverallRanking | None:
        """Rank a series over the datasets that count, or over all those that the view names."""
        datasets = self._by_series[series]
        return rank_overall(datasets, chosen=datasets if self._view.datasets else None)

    def _ranking(self, series: Series) -> list[Table]:
        """Return a series' ranking in short, or its datasets' tables if it has no ranking."""
        if self.display.highlighted and not self._view.datasets:
            overall = rank_highlighted(self._by_series[series], self.display.highlighted)
        else:
            overall = self._overall(series)
        if overall:
            summary = summary_table(overall, self.display)
            return with_second_ranking(summary, second_ranking_of(overall), self.display)
        tables = []
        for dataset in self.datasets:
            if dataset.is_loaded and dataset.series == series:
                tables += self._tables_of(dataset)
        return tables

    def _summary(self, series: Series) -> list[Table]:
        """Return a series' ranking, preceded by the first table of its suite's paper.

        The paper's table is left out if only controls, such as the untouched vectors, fill it.
        """
        tables = self._ranking(series)
        if series.profile == PAPER_PROFILE:  # It has no ranking, only the paper's tables.
            return self._paper_tables_of(series) or tables
        layouts = self._paper_layouts(series, is_brief=True)
        if tables[0].kind is not TableKind.SUMMARY or not layouts:
            return tables
        [ranking] = tables
        paper = paper_table(layouts[0], self._added, self.display, is_brief=True)
        if paper and any(row.competes for row in paper.rows):
            return [paper, ranking]
        if not layouts[0].sources:
            ranking = replace(ranking, notes=[*ranking.notes, *layouts[0].unfilled_notes])
        return [ranking]

    def _paper_tables_of(self, series: Series) -> list[Table]:
        """Return every table of the suite's paper that this series fills."""
        layouts = self._paper_layouts(series)
        tables = (paper_table(layout, self._added, self.display) for layout in layouts)
        return [table for table in tables if table]

    def _paper_layouts(self, series: Series, *, is_brief: bool = False) -> list[PaperLayout]:
        """Return each table of the suite's newest stored paper, with the series' results for it."""
        results = [result for result in self._eraser_results if result.suite == series.suite]
        with_paper = (result for result in results if result.paper)
        # The series' own record comes first, since its verdicts were written for these results.
        newest = max(
            with_paper, key=lambda result: (result.series == series, result.finished), default=None
        )
        if newest is None or newest.paper is None:
            return []
        # A dataset of the paper that the run or the filter never asked for is not reported missing.
        wanted = None
        if is_brief or self._view.datasets:
            wanted = {result.dataset.name for result in results}
        paper = newest.paper
        datasets = self._by_series[series]
        names = self._view.tables
        shown = [table for table in paper.tables if not names or any(map(table.answers_to, names))]
        return [PaperLayout.of(paper, declared, datasets, wanted) for declared in shown]

    def _filter(self, tables: Iterable[Table]) -> list[Table]:
        """Return what is left of erasers' tables with only the view's erasers and metrics."""
        filtered = []
        for whole in tables:
            table: Table | None = whole
            if self._erasers:
                table = only_erasers(whole, self._erasers.union(self.display.highlighted))
            if table and self._metrics:
                table = only_metrics(table, self._metrics)
            if table:
                filtered.append(table)
        return filtered

    def _filter_finders(self, results: Iterable[Result]) -> list[Result]:
        """Return the finders' results with only the view's methods and metrics."""
        filtered = []
        for result in results:
            scores = result.scores
            if self._metrics:
                scores = [score for score in scores if score.label in self._metrics]
            if scores and (not self._erasers or result.eraser.label in self._erasers):
                filtered.append(result.model_copy(update={"scores": scores}))
        return filtered

    def _terminal_text(self, *, ascii_only: bool, lines: int) -> str:
        """Return the tables as plain text. A lone summary loses its last rows to fit `lines`."""
        # Notes that a run has already printed as warnings are not repeated.
        tables = [_without_notes(table, warnings_on_screen()) for table in self.tables]
        if self._view.is_detailed:
            return terminal.render(tables, ascii_only=ascii_only)
        text = terminal.render(tables, ascii_only=ascii_only, width=COLUMNS)
        rankings = [table for table in tables if table.kind is TableKind.SUMMARY]
        excess = text.count("\n") - lines
        if len(rankings) != 1 or excess <= 0:
            return text
        # One more row is dropped, to make room for the note that rows are missing.
        shortened = without_last_rows(rankings[0], excess + 1, "--details has all.")
        tables = [shortened if table is rankings[0] else table for table in tables]
        return terminal.render(tables, ascii_only=ascii_only, width=COLUMNS)


def _without_notes(table: Table, texts: frozenset[str]) -> Table:
    """Return a copy of the table without the notes that have one of these texts."""
    return replace(table, notes=[note for note in table.notes if note.text not in texts])


def leaderboard(paths: Iterable[Path], view: View, figures: Path | None = None) -> Board:
    """Read the results in these folders and packs, and write their figures if a folder is given."""
    if view.tables and view.layout not in (None, "paper"):
        raise InputError(
            "--table chooses among a paper's tables. Leave out --layout and --details."
        )
    if view.tables:
        view = replace(view, layout="paper")
    board = Board(read_results(paths), view)
    if view.max_leakage is not None and all(dataset.budget is None for dataset in board.datasets):
        raise InputError(
            "--max-leakage needs results that are ranked by leakage and retention, and these are "
            "not. Run a suite with such a ranking; stored scores are kept."
        )
    if figures:
        tables = board.tables  # This raises any error of the view's before a file is written.
        count = write_figures(tables if view.is_detailed else board.detail_tables, figures)
        log.info(f"Figures in {figures}: {count}.")
    return board


def _select(results: Sequence[Result], view: View) -> tuple[list[Result], list[Result]]:
    """Return the erasers' results and the finders', of the view's suite, profile and datasets."""
    results = select_series(results, view.suite, view.profile)
    of_erasers = [result for result in results if not result.is_of_finder]
    of_finders = [result for result in results if result.is_of_finder]
    if view.datasets:
        labels = matching_labels("dataset", view.datasets, (result.dataset for result in results))
        of_erasers = [result for result in of_erasers if result.dataset.label in labels]
        of_finders = select_test_sets(of_finders, labels)
    if view.layout == "paper":
        of_erasers = with_papers(of_erasers, installed_paper)
    return of_erasers, of_finders


def installed_paper(suite: str) -> Paper | None:
    """Return the paper of the installed suite with this name, if there is such a suite."""
    installed = installed_suite(suite)
    return installed.paper if installed else None


def installed_suite(name: str) -> "Suite | None":
    """Return the installed suite with this name, or None. Only this loads the plugins."""
    from erasebench.planning.suite import open_suite
    from erasebench.registry import Registry

    registry = Registry()
    return open_suite(name, registry) if registry.has("suite", name) else None
