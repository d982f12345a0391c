"""`leaderboard`: rank stored results, and render them. It loads no plugin and no torch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from numbers import Real
from pathlib import Path

from erasebench.errors import InputError, unknown_name
from erasebench.files import write_atomically
from erasebench.log import log, warn
from erasebench.ranking.choosing import chosen_results, labels_of, narrowed, one_for_each_dataset
from erasebench.ranking.grouping import grouped
from erasebench.ranking.leaderboard import build_tables
from erasebench.ranking.methods import unified
from erasebench.ranking.observations import current_findings, observations
from erasebench.ranking.paper import paper_table
from erasebench.ranking.summary import summary_table, without_last
from erasebench.ranking.table import Table
from erasebench.render import latex, markdown, spreadsheet, terminal
from erasebench.render.figures.plotting import write_figures
from erasebench.render.finder_sheets import build_sheets
from erasebench.results.migrations import with_papers
from erasebench.results.packs import read_results
from erasebench.results.paper import Paper
from erasebench.results.result import Result

LAYOUTS, FORMATS = ("summary", "paper", "details"), ("terminal", "md", "csv", "tex", "html")
#: The most that a summary takes of a terminal.
LINES, COLUMNS = 70, 100


@dataclass(frozen=True, kw_only=True)
class View:
    """What to show of some results. The fields are named after the flags."""

    #: None is "details", but of a ranked dataset LaTeX then has only the audit's columns.
    layout: str | None = None
    suite: str | None = None
    profile: str | None = None
    datasets: Sequence[str] = ()
    erasers: Sequence[str] = ()
    metrics: Sequence[str] = ()
    highlight: Sequence[str] = ()
    #: The labels of erasers that join a paper's tables, as highlighted ones do.
    added: Sequence[str] = ()
    paper_values: bool = True
    max_leakage: float | None = None

    def __post_init__(self) -> None:
        budget = self.max_leakage
        if budget is not None and not (isinstance(budget, Real) and 0 <= float(budget) <= 1):
            raise InputError(f"max_leakage must be between 0 and 1, not {budget!r}.")
        if self.layout not in (None, *LAYOUTS):
            raise InputError(unknown_name("layout", str(self.layout), LAYOUTS))


class Board:
    def __init__(self, results: Sequence[Result], view: View) -> None:
        self._view = view
        self._results = chosen_results(results, view.suite, view.profile, view.datasets)
        if view.layout == "paper":
            self._results = with_papers(self._results, _installed_paper)
        # Tables give one label to equal methods, and any of their labels may be asked for.
        methods = (
            [e.eraser for e in (*self._results, *unified(self._results))]
            if view.erasers or view.highlight
            else []
        )
        self._erasers = labels_of("eraser", view.erasers, methods)
        self._marked = labels_of("eraser", view.highlight, methods)
        scores = (score for each in self._results for score in each.scores)
        self._metrics = labels_of("metric", view.metrics, scores)
        #: Of every dataset and metric, whatever the layout.
        self.details = build_tables(self._results, view.max_leakage)
        for row in (row for table in self.details for row in table.rows):
            row.is_marked = row.eraser.label in self._marked and not row.superseded

        findings = [*self._findings()]
        self.sheets = self.all_sheets = build_sheets(findings)
        self.observations = observations(current_findings(findings)[0])
        self.tables = [e for each in self._laid_out() if (e := self._narrowed(each))]
        if view.layout in ("summary", "paper"):  # The first is laid out as that paper's Table 1.
            self.sheets = (
                []
                if self.tables
                and view.layout == "paper"
                and len({e.suite for e in self._results}) > 1
                else self.sheets[:1]
            )
        if view.max_leakage is not None and view.layout == "paper":
            warn("--max-leakage has no effect on a paper's tables, which rank nothing.")
        if any(each.finding and each.eraser.label in self._marked for each in self._results):
            warn(
                "--highlight marks only erasers, and no finder. --eraser NAME shows a finder alone."
            )
        if not (self.tables or self.sheets) and (view.erasers or view.metrics):
            raise InputError("No table has those erasers and metrics. Leave out a filter.")

    def text(self, form: str, *, ascii_only: bool = False, lines: int = LINES) -> str:
        if form == "terminal":
            return self._for_terminal(ascii_only, lines)
        if form == "csv":
            return spreadsheet.render(self.tables, self.observations)
        if form == "tex":
            in_full = self._view.layout == "details" or bool(self._metrics)
            return latex.render(self.tables, self.sheets, in_full=in_full)
        if form not in FORMATS:
            raise InputError(unknown_name("format", form, FORMATS))
        module = markdown if form == "md" else import_module("erasebench.render.webpage")
        return str(module.render(self.tables, self.sheets))

    def write_bib(self, path: Path) -> None:
        """A file of the user's own references is never replaced."""
        mark = "% Written by erasebench.\n\n"
        if (
            path.is_file()
            and path.stat().st_size
            and not path.read_bytes().startswith(mark.encode())
        ):
            raise InputError(
                f"{path} exists, and erasebench did not write it. Give --bib a new file."
            )
        write_atomically(path, mark + latex.bib(self.tables))

    @cached_property
    def papers(self) -> list[Table]:
        return [table for series in self._series() for table in self._of_paper(series)]

    def report(self) -> str:
        """The paper's tables and all details, as Markdown."""
        return markdown.render([*self.papers, *self.details], self.all_sheets)

    def _for_terminal(self, ascii_only: bool, lines: int) -> str:
        if self._view.layout in (None, "details"):
            return terminal.render(self.tables, self.sheets, ascii_only=ascii_only)
        text = terminal.render(self.tables, self.sheets, ascii_only=ascii_only, width=COLUMNS)
        rankings = [each for each in self.tables if each.caption and each.is_overall]
        if len(rankings) != 1 or (excess := text.count("\n") - lines) <= 0:
            return text
        tables = [without_last(e, excess + 1) if e is rankings[0] else e for e in self.tables]
        return terminal.render(tables, self.sheets, ascii_only=ascii_only, width=COLUMNS)

    def _findings(self) -> Iterator[Result]:
        for each in self._results:
            scores = [e for e in each.scores if e.label in self._metrics or not self._metrics]
            is_chosen = each.eraser.label in self._erasers or not self._erasers
            if each.finding and scores and is_chosen:
                yield each.model_copy(update={"scores": scores})

    def _narrowed(self, table: Table) -> Table | None:
        if not self._view.paper_values:
            for figure in (figure for row in table.rows for figure in row.figures):
                figure.published = None
        return narrowed(table, self._erasers and self._erasers | self._marked, self._metrics)

    def _laid_out(self) -> list[Table]:
        if self._view.layout == "summary":
            return [table for series in self._series() for table in self._summary(series)]
        if self._view.layout != "paper":
            return self.details
        if not (self.papers or self.all_sheets):
            raise InputError(
                "These results fill no table of a paper: their suite declares none, or they lack "
                "its datasets and metrics. Leave out --layout paper."
            )
        return self.papers

    def _series(self) -> list[list[Table]]:
        """The datasets' tables. With a highlighted eraser, only of the series that it is in."""
        tables = (each for each in self.details if each.is_of_dataset and each.sample.data)
        every = [*map(one_for_each_dataset, grouped(tables, lambda e: e.sample.series).values())]
        marked = [e for e in every if any(row.is_marked for table in e for row in table.rows)]
        return marked or every

    def _summary(self, series: Sequence[Table]) -> list[Table]:
        if ranking := summary_table(series, self._marked):
            return [*self._of_paper(series, is_brief=True), ranking]
        return [
            e for e in self.details if e.sample.series == series[0].sample.series and e.sample.data
        ]

    def _of_paper(self, series: Sequence[Table], *, is_brief: bool = False) -> Iterator[Table]:
        """A brief one is the first, and only if it has more than controls."""
        added, paper = (
            {*self._view.added, *self._marked, *self._erasers},
            self._paper(series[0].sample),
        )
        # A dataset that was not asked for is no gap.
        asked = {e.dataset.name for e in self._results} if is_brief or self._view.datasets else None
        for declared in paper.tables[: 1 if is_brief else None] if paper else ():
            assert paper is not None
            table = paper_table(paper, declared, series, added, asked, is_brief=is_brief)
            if table and not (is_brief and all(row.eraser.is_control for row in table.rows)):
                yield table

    def _paper(self, sample: Result) -> Paper | None:
        """The newest that was stored with the suite's results."""
        stored = [each for each in self._results if each.suite == sample.suite and each.paper]
        return max(stored, key=lambda each: each.finished).paper if stored else None


def _installed_paper(suite: str) -> Paper | None:
    from erasebench.planning.suite import open_suite
    from erasebench.registry import Registry

    registry = Registry()
    return open_suite(suite, registry).paper if registry.has("suite", suite) else None


def leaderboard(places: Iterable[Path], view: View, figures: Path | None = None) -> Board:
    board = Board(read_results(places), view)
    if view.max_leakage is not None and not any(
        table.budget is not None for table in board.details
    ):
        raise InputError(
            "--max-leakage needs results that are ranked by leakage and retention, and these are "
            "not. Run a suite with such a ranking; stored scores are kept."
        )
    if figures:
        shown = board.tables if view.layout in (None, "details") else board.details
        log.info(f"Figures in {figures}: {write_figures(shown, figures)}.")
    return board
