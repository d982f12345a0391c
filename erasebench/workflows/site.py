"""Write the site into a folder, and touch nothing else there."""

from collections.abc import Iterable
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import require_writable, updated
from erasebench.log import log
from erasebench.render.site import pages
from erasebench.render.site.contents import Contents
from erasebench.render.site.figures import drawings
from erasebench.workflows.leaderboard import Board, View, leaderboard

#: It lists the site's files, which a later site may replace or remove.
MANIFEST = ".erasebench-site"


def site(places: Iterable[Path], view: View, folder: Path | None, figures: Path | None) -> Path:
    """`leaderboard --format site`. Returns the front page."""
    if folder is None:
        raise InputError("--format site writes several files. Name their folder with --out.")
    unusable = {
        "--layout": view.layout,
        "--eraser": view.erasers,
        "--metric": view.metrics,
        "--max-leakage": view.max_leakage is not None,
        "--no-paper-values": not view.paper_values,
    }
    if flags := [name for name, value in unusable.items() if value]:
        raise InputError(f"The site has every table in full. Leave out {', '.join(flags)}.")
    board = leaderboard(places, view, figures)
    write_site(board, Contents(board.details), folder)
    return folder / pages.INDEX


def write_site(board: Board, contents: Contents, folder: Path) -> list[Path]:
    """Returns the files that changed. A figure is drawn only if what it shows is new."""
    require_writable(folder)
    figures = drawings(contents.datasets)
    texts = pages.render(contents, contents.fullest(board.papers), board.all_sheets, figures)
    drawn = {each.path: each for found in figures.values() for each in found.values()}
    names, before = {*texts, *drawn}, _listed(folder)
    if others := sorted(name for name in names - before if (folder / name).exists()):
        raise InputError(
            f"{folder / others[0]} exists, and erasebench did not write it. Give the site a "
            "folder of its own."
        )
    _list(folder, names | before)  # First, so that a site that was cut short can be written again.
    changed = [e for name, text in texts.items() for e in updated(folder / name, text)]
    due = [each for name, each in drawn.items() if not _ends_with(folder / name, each.mark)]
    for count, drawing in enumerate(due, 1):
        log.info(f"[{count}/{len(due)}] Drawing {folder / drawing.path}")
        changed += updated(folder / drawing.path, drawing.draw().decode())
    for name in sorted(before - names):
        (folder / name).unlink()
        changed.append(folder / name)
    _list(folder, names)
    return changed


def _ends_with(path: Path, mark: bytes) -> bool:
    return path.is_file() and path.read_bytes().rstrip().endswith(mark.rstrip())


def _listed(folder: Path) -> set[str]:
    """Only files that lie in the folder, whatever the list says."""
    manifest = folder / MANIFEST
    listed = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    own = (each for each in folder.glob("**/*") if each.is_file()) if listed else ()
    return {each.relative_to(folder).as_posix() for each in own}.intersection(listed)


def _list(folder: Path, names: set[str]) -> None:
    updated(folder / MANIFEST, "".join(f"{name}\n" for name in sorted(names)))
