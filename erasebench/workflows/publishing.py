"""A folder of published leaderboards: packs in a folder for each part, and what is made of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import updated
from erasebench.render import markdown
from erasebench.render.site.contents import Contents, Series
from erasebench.results.packs import ENDING, read_results
from erasebench.results.result import Result
from erasebench.workflows.leaderboard import Board, View
from erasebench.workflows.site import write_site

#: The maintainers' pack of a part. Its other packs were submitted.
OUR_PACK = f"results{ENDING}"
_SITE = "site"
_INTRODUCTION = (
    "This page is made from the stored results. [The site](../site/index.html) has every table, "
    "and [the overview](../README.md#how-far-these-go) says how far they go."
)
# GitHub scrolls a wide table, so none is folded.
_WIDTH = 1000

#: By the name of their folder.
Parts = Mapping[str, Sequence[Result]]


def read_parts(folder: Path) -> dict[str, list[Result]]:
    if not (packs := sorted(folder.glob(f"*/{OUR_PACK}"))):
        raise InputError(
            f"There are no published results in '{folder}'. Run this in a clone of erasebench, or "
            "name its folder leaderboards with --into."
        )
    return {pack.parent.name: _read_part(pack) for pack in packs}


def _read_part(pack: Path) -> list[Result]:
    """A submission adds rows and replaces none. Every score depends on the control's."""
    ours = read_results([pack])
    submitted = read_results(sorted({*pack.parent.glob(f"*{ENDING}")} - {pack}))
    return ours + further_rows(submitted, ours)


def further_rows(results: Sequence[Result], published: Sequence[Result]) -> list[Result]:
    taken = set().union(*map(_rows, published))
    return [result for result in results if taken.isdisjoint(_rows(result))]


def table_of(result: Result) -> tuple[object, ...]:
    return *result.series, result.data.table_id if result.data else result.dataset.label


def _rows(result: Result) -> set[object]:
    """Another label for the same method would join its row too."""
    return {(table_of(result), result.eraser.label), (table_of(result), result.eraser.identity)}


def board_of(parts: Parts) -> Board:
    return Board([result for results in parts.values() for result in results], View())


def publish(board: Board, parts: Parts, folder: Path) -> list[Path]:
    """Brings the site and each part's page up to date. Returns the files that changed."""
    contents = Contents(board.details)
    changed = write_site(board, contents, folder / _SITE)
    for name, results in parts.items():
        blocks = _page(board, contents, {result.series for result in results})
        text = "\n\n".join([f"# {markdown.text(name)}", _INTRODUCTION, *blocks])
        changed += updated(folder / name / "README.md", text + "\n")
    return changed


def _page(board: Board, contents: Contents, wanted: Collection[object]) -> Iterator[str]:
    """Of each series: the paper's first table, and the ranking. Unseen classes get only links."""
    series = [e for e in (*contents.series, *contents.red_team) if e.sample.series in wanted]
    papers = contents.fullest([each for each in board.papers if each.sample.series in wanted])
    sheets = [each for each in board.all_sheets if each.series in wanted]
    rankings = (each.summary for each in series if not each.sample.withholds_class)
    tables = [*papers[:1], *filter(None, rankings)]
    yield from filter(None, map(_links, series))
    yield markdown.render(tables, sheets[:1], _WIDTH).rstrip()


def _links(series: Series) -> str:
    links = (f"[{markdown.text(e.table.subject)}](../{_SITE}/{e.path})" for e in series.datasets)
    return f"Datasets in `{series.sample.profile}`: {', '.join(links)}." if series.datasets else ""
