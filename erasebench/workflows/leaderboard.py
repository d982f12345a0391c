"""`leaderboard`: rank stored results, and render them. It loads no plugin and no torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from erasebench.errors import InputError, unknown_name
from erasebench.log import log
from erasebench.ranking.leaderboard import build_tables
from erasebench.ranking.observations import Observation, current_findings, observations
from erasebench.render import latex, markdown, spreadsheet, terminal
from erasebench.render.figures.plotting import write_figures
from erasebench.render.finder_sheets import build_sheets
from erasebench.results.packs import read_results
from erasebench.results.result import Result

_FORMS = ("terminal", "md", "csv", "tex", "html")


class Board:
    def __init__(self, results: Sequence[Result], max_leakage: float | None = None) -> None:
        self.results, self.tables = results, build_tables(results, max_leakage)

    def observations(self) -> list[Observation]:
        return observations(current_findings(self.results)[0])

    def text(self, form: str, *, ascii_only: bool = False) -> str:
        if form not in _FORMS:
            raise InputError(unknown_name("format", form, _FORMS))
        if form == "csv":
            return spreadsheet.render(self.tables, self.observations())
        sheets = build_sheets(self.results)
        if form == "html":
            from erasebench.render import webpage

            return webpage.render(self.tables, sheets)
        if form == "terminal":
            return terminal.render(self.tables, sheets, ascii_only=ascii_only)
        return (markdown if form == "md" else latex).render(self.tables, sheets)  # type: ignore[no-any-return]


def leaderboard(places: Iterable[Path], max_leakage: float | None, figures: Path | None) -> Board:
    if max_leakage is not None and not 0 <= max_leakage <= 1:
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
