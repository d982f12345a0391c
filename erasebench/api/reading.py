"""What only reads stored results, and so loads no torch."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from erasebench.render.frame import as_frame
from erasebench.workflows import leaderboard as workflow

Location = str | PathLike[str]


def leaderboard(
    places: Location | Sequence[Location] = "erasebench-out",
    *,
    format: str | None = None,
    max_leakage: float | None = None,
    figures: Location | None = None,
) -> Any:
    """Merge the results of folders or packs, and return a data frame like that of `run`.

    With a `format` ("terminal", "md", "csv", "tex" or "html") it returns the command's text.
    """
    folder = Path(figures) if figures else None
    places = [places] if isinstance(places, str | PathLike) else places
    board = workflow.leaderboard(map(Path, places), max_leakage, folder)
    return as_frame(board.tables, board.observations) if format is None else board.text(format)
