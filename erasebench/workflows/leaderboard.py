"""`leaderboard`: rank stored results, and render them. It loads no plugin and no torch."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from pathlib import Path

from erasebench.errors import InputError, unknown_name
from erasebench.log import log
from erasebench.ranking.leaderboard import build_tables
from erasebench.ranking.observations import current_findings, observations
from erasebench.ranking.table import Table
from erasebench.render import latex, markdown, spreadsheet, terminal, webpage
from erasebench.render.figures.plotting import write_figures
from erasebench.render.finder_sheets import build_sheets
from erasebench.render.sheet import Sheet
from erasebench.results.packs import read_results
from erasebench.results.result import Result

_RENDERERS: dict[str, Callable[[Sequence[Table], Sequence[Sheet]], str]] = {
    "terminal": terminal.render,
    "md": markdown.render,
    "tex": latex.render,
    "html": webpage.render,
}


class Board:
    def __init__(self, results: Sequence[Result], max_leakage: float | None = None) -> None:
        self.tables, self.sheets = build_tables(results, max_leakage), build_sheets(results)
        self.observations = observations(current_findings(results)[0])

    def text(self, form: str) -> str:
        if form == "csv":
            return spreadsheet.render(self.tables, self.observations)
        if form not in _RENDERERS:
            raise InputError(unknown_name("format", form, [*_RENDERERS, "csv"]))
        return _RENDERERS[form](self.tables, self.sheets)


def leaderboard(places: Iterable[Path], max_leakage: float | None, figures: Path | None) -> Board:
    if max_leakage is not None and not (
        isinstance(max_leakage, Real) and 0 <= float(max_leakage) <= 1
    ):
        raise InputError(f"max_leakage must be between 0 and 1, not {max_leakage!r}.")
    board = Board(read_results(places), max_leakage)
    if max_leakage is not None and not any(table.ranking for table in board.tables):
        raise InputError(
            "--max-leakage needs results with leakage and retention, and these have none. Run a "
            "suite that has a ranking again; stored scores are kept."
        )
    if figures:
        log.info(f"Figures in {figures}: {write_figures(board.tables, figures)}.")
    return board
