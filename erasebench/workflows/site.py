"""Write the site into a folder, and touch nothing else there."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import file_name, require_writable, write_if_changed
from erasebench.ranking.grouping import group_by
from erasebench.render.site import menu, pages
from erasebench.render.site.contents import Contents
from erasebench.render.site.downloads import Pack
from erasebench.results.packs import ENDING, packed, read_results
from erasebench.results.result import Result
from erasebench.workflows.leaderboard import Board, View, leaderboard

#: The file that lists the site's files. A later site may replace or remove only those.
MANIFEST = ".erasebench-site"


def site(paths: Iterable[Path], view: View, folder: Path | None, figures: Path | None) -> Path:
    """Do `leaderboard --format site` for the results at these paths, and return the front page."""
    if folder is None:
        raise InputError("--format site writes several files. Name their folder with --out.")
    is_given = {
        "--layout": view.layout is not None,
        "--table": bool(view.tables),
        "--eraser": bool(view.erasers),
        "--metric": bool(view.metrics),
        "--max-leakage": view.max_leakage is not None,
        "--no-paper-values": not view.paper_values,
    }
    unusable = [flag for flag in is_given if is_given[flag]]
    if unusable:
        raise InputError(f"The site has every table in full. Leave out {', '.join(unusable)}.")
    board = leaderboard(paths, view, figures)
    write_site(contents_of(board), folder, packs_within(board.results))
    return folder / menu.INDEX


def contents_of(board: Board) -> Contents:
    """Return the pages of the site for a board's results."""
    return Contents(board.datasets, board.paper_tables, board.finder_tables, board.display)


def packs_within(results: Iterable[Result]) -> list[Pack]:
    """Return a pack of these results for each suite, profile and protocol, for the site to hold."""
    groups = group_by(results, lambda result: (result.suite, result.profile, result.protocol))
    packs = []
    for (suite, profile, protocol), group in sorted(groups.items()):
        name = f"{file_name(suite)}.{file_name(profile)}.protocol-{protocol}{ENDING}"
        packs.append(Pack(f"results/{name}", group, packed(group)))
    return packs


def packs_beside(parts: Mapping[str, Sequence[Result]], folder: Path) -> list[Pack]:
    """Return the packs in a folder of published leaderboards, for a site that lies in it too.

    `parts` holds the results of each subfolder, by its name. The site only links to their packs, so
    that a repository holds each of them once.
    """
    packs = []
    for name, results in parts.items():
        paths = sorted((folder / name).glob(f"*{ENDING}"))
        for path in paths:
            # Reading is slow, and a part's only pack holds all of its results.
            held = results if len(paths) == 1 else read_results([path])
            packs.append(Pack(f"../{name}/{path.name}", held))
    return packs


def write_site(contents: Contents, folder: Path, packs: Sequence[Pack] = ()) -> list[Path]:
    """Bring the site in the folder up to date, and return the files that changed.

    Its tables link to the `packs` that hold their raw results.
    """
    require_writable(folder)
    texts = pages.render(contents, packs)
    own_packs = {pack.path: pack.content for pack in packs if pack.content}
    names = texts.keys() | own_packs.keys()
    earlier_names = _read_manifest(folder)
    not_ours = sorted(name for name in names - earlier_names if (folder / name).exists())
    if not_ours:
        raise InputError(
            f"{folder / not_ours[0]} exists, and erasebench did not write it. Give the site a "
            "folder of its own."
        )

    # The manifest goes first, so that a site that was cut short can be written again.
    _write_manifest(folder, names | earlier_names)
    changed = []
    for name, text in texts.items():
        changed += write_if_changed(folder / name, text)
    for name, content in own_packs.items():
        changed += write_if_changed(folder / name, content)
    for name in sorted(earlier_names - names):
        (folder / name).unlink()
        changed.append(folder / name)
    _write_manifest(folder, names)
    return changed


def _read_manifest(folder: Path) -> set[str]:
    """Return the files that an earlier site wrote: those that are listed, and lie in the folder."""
    manifest = folder / MANIFEST
    if not manifest.is_file():
        return set()
    listed = manifest.read_text("utf-8", "replace").splitlines()
    files = {path.relative_to(folder).as_posix() for path in folder.glob("**/*") if path.is_file()}
    return files.intersection(listed)


def _write_manifest(folder: Path, names: set[str]) -> None:
    """List these files as the site's."""
    write_if_changed(folder / MANIFEST, "".join(f"{name}\n" for name in sorted(names)))
