"""Write packs, and read results from packs and folders.

A pack holds many results in one file, to publish or submit them. It is gzipped JSON Lines, with
one result on each line. A result belongs to one *cell*: one method on one dataset with one seed.
"""

import gzip
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from erasebench.errors import InputError
from erasebench.files import replacing
from erasebench.log import warn
from erasebench.results.migrations import migrated_result
from erasebench.results.result import Result
from erasebench.results.store import Store
from erasebench.results.versioned import parse

ENDING = ".jsonl.gz"
#: This path stands for the results that ship with the package, unless such a folder has some.
PUBLISHED = Path("published")
# The largest results, those of finders, are far below this many bytes.
_LONGEST_LINE = 20_000_000


def write_pack(path: Path, results: Sequence[Result]) -> int:
    """Write the distinct results as a pack, and return how many there are.

    Equal results give equal bytes, in any order. An existing pack is replaced only if that loses
    none of its cells.
    """
    if not path.name.endswith(ENDING):
        raise InputError(f"--out must end in {ENDING}, as in {path.stem}{ENDING}.")
    if path.exists():
        _require_no_loss(path, results)
    lines = _distinct_lines(results)
    with replacing(path) as stream:
        stream.write(_compressed(lines))
    return len(lines)


def packed(results: Sequence[Result]) -> bytes:
    """Return the content of a pack of these results."""
    return _compressed(_distinct_lines(results))


def read_results(paths: Iterable[Path]) -> list[Result]:
    """Return all results under these paths, and raise `InputError` for a path that has none.

    Each path is a pack, a folder that `run` wrote, a folder of packs, or a folder of such folders.
    """
    paths = list(paths)
    all_results = []
    for path in paths:
        results = Store(path).read_all()
        for pack in _find_packs(path, search_subfolders=not results):
            results += _read_pack(pack)
        # A shard, one of the parts into which a run was divided, may have had no cells to run.
        is_empty_shard = len(paths) > 1 and (path / "scores.csv").exists()
        if not results and not is_empty_shard:
            raise InputError(
                f"There are no results in '{path}'. Give the folder that `erasebench run` wrote, "
                "the one that holds scores.csv; for shards, each of their folders. Or give a "
                f"pack, a folder of packs, or `{PUBLISHED}`."
            )
        outdated = [result for result in results if result.rerun_fault]
        if outdated:
            example = outdated[0]
            warn(
                f"Cells in {path} whose scores are from an earlier run, since the rerun failed or "
                f"was skipped: {len(outdated):,}. One is {example.cell}: {example.rerun_fault}"
            )
        all_results += results
    return all_results


def published_files(pattern: str) -> list[Path]:
    """Return the files with such a name in the parts of the leaderboards that ship with us."""
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "published"
    if not folder.is_dir():
        folder = package.with_name("leaderboards")
    return sorted(folder.glob(f"*/{pattern}"))


def _distinct_lines(results: Sequence[Result]) -> list[str]:
    """Return a line of JSON for each distinct result, in sorted order."""
    return sorted({f"{result.model_dump_json()}\n" for result in results})


def _compressed(lines: Sequence[str]) -> bytes:
    """Return the lines gzipped, without a date."""
    return gzip.compress("".join(lines).encode(), mtime=0)


def _require_no_loss(pack: Path, results: Sequence[Result]) -> None:
    """Raise `InputError` if replacing the pack by these results would lose a cell or its scores."""
    try:
        held = _read_pack(pack)
    except InputError:
        raise InputError(f"{pack} exists and is no pack. Delete it, or change --out.") from None
    lost = {result.cell_id for result in held} - {result.cell_id for result in results}
    lost |= _scored_cells(held) - _scored_cells(results)
    if lost:
        raise InputError(
            f"{pack} holds cells that these results lack, or have only as failed or skipped: "
            f"{len(lost):,}. To keep them, give it as an input too. To drop them, delete it."
        )


def _scored_cells(results: Sequence[Result]) -> set[tuple[object, ...]]:
    """Return the ids of the cells that neither failed nor were skipped."""
    return {result.cell_id for result in results if result.status == "ok"}


def _find_packs(path: Path, *, search_subfolders: bool) -> list[Path]:
    """Return the path itself if it is a file, and otherwise the packs in that folder.

    With `search_subfolders`, a folder without packs gives the packs in its direct subfolders.
    """
    if path.is_file():
        return [path]
    packs = sorted(path.glob(f"*{ENDING}"))
    if packs or not search_subfolders:
        return packs
    packs = sorted(path.glob(f"*/*{ENDING}"))
    if path == PUBLISHED and not packs:
        return published_files(f"*{ENDING}")
    return packs


def _read_pack(pack: Path) -> list[Result]:
    """Return a pack's results, or raise `InputError` if any part of it is damaged."""
    results: list[Result] = []
    try:
        with gzip.open(pack) as stream:
            while line := stream.readline(_LONGEST_LINE):
                result = parse(Result, line, pack, migrated_result)
                if result is None:
                    raise OSError(f"line {len(results) + 1} is no result")
                results.append(result)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{pack} is damaged, or is no pack ({error}). Give a folder of results, or a file "
            "that `erasebench pack` wrote."
        ) from None
    return results
