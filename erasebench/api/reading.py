"""What only reads stored results, and so loads no torch."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.render.frame import as_frame
from erasebench.workflows import leaderboard as workflow
from erasebench.workflows.site import site

Location = str | PathLike[str]


def leaderboard(
    places: Location | Sequence[Location] = "erasebench-out",
    *,
    format: str | None = None,
    max_leakage: float | None = None,
    figures: Location | None = None,
    layout: str | None = None,
    suite: str | None = None,
    profile: str | None = None,
    datasets: Sequence[str] = (),
    erasers: Sequence[str] = (),
    metrics: Sequence[str] = (),
    highlight: Sequence[str] = (),
    paper_values: bool = True,
    bib: Location | None = None,
    out: Location | None = None,
) -> Any:
    """Merge the results of folders or packs, and return a data frame like that of `run`.

    With a `format` ("terminal", "md", "csv", "tex" or "html") it returns the command's text. With
    "site" it writes the site into `out`, and returns the path of its front page. The other
    arguments are named after the flags of `erasebench leaderboard`.
    """
    folder = Path(figures) if figures else None
    places = [places] if isinstance(places, str | PathLike) else places
    named = {"datasets": datasets, "erasers": erasers, "metrics": metrics, "highlight": highlight}
    lists: Any = {key: [each] if isinstance(each, str) else each for key, each in named.items()}
    view = workflow.View(
        suite=suite,
        profile=profile,
        layout=layout,
        paper_values=paper_values,
        max_leakage=max_leakage,
        **lists,
    )
    if format == "site" and not bib:
        return site(map(Path, places), view, Path(out) if out else None, folder)
    if out or format == "site":
        raise InputError('out goes with format="site", and bib does not.')
    board = workflow.leaderboard(map(Path, places), view, folder)
    if bib:
        board.write_bib(Path(bib))
    return as_frame(board.tables, board.observations) if format is None else board.text(format)
