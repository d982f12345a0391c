"""The public function `leaderboard`, which only reads stored results and so loads no torch."""

from pathlib import Path
from typing import Any

from erasebench.errors import InputError
from erasebench.planning.argument_types import (
    Location,
    Locations,
    Names,
    as_names,
    as_path,
    as_paths,
)
from erasebench.workflows import leaderboard as workflow
from erasebench.workflows.site import site


def leaderboard(
    places: Locations = "erasebench-out",
    *,
    format: str | None = None,
    max_leakage: float | None = None,
    figures: Location | None = None,
    layout: str | None = None,
    suite: str | None = None,
    profile: str | None = None,
    tables: Names = (),
    datasets: Names = (),
    erasers: Names = (),
    metrics: Names = (),
    highlight: Names = (),
    paper_values: bool = True,
    bib: Location | None = None,
    out: Location | None = None,
) -> Any:
    """Merge stored results, and return a data frame like that of `run`.

    `places` are results folders, packs (files of many results), or "published".

    With a `format` ("terminal", "md", "csv", "tex" or "html") it returns the command's text. With
    "site" it writes the site into `out`, and returns the path of its front page. The other
    arguments are named after the flags of `erasebench leaderboard`.
    """
    view = workflow.View(
        layout=layout,
        suite=suite,
        profile=profile,
        tables=as_names(tables),
        datasets=as_names(datasets),
        erasers=as_names(erasers),
        metrics=as_names(metrics),
        highlight=as_names(highlight),
        paper_values=paper_values,
        max_leakage=max_leakage,
    )
    if format == "site" and not bib:
        return site(as_paths(places), view, as_path(out), as_path(figures))
    if out or format == "site":
        raise InputError('out goes with format="site", and bib does not.')
    board = workflow.leaderboard(as_paths(places), view, as_path(figures))
    if bib:
        board.write_bib(Path(bib))
    return board.frame() if format is None else board.text(format)
