"""Many results in one file, to publish or submit: gzipped JSON Lines, a stored result on each."""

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
#: Stands for the results that ship with the package, unless a folder of that name has some.
PUBLISHED = Path("published")
# A finder's result, the largest sort, is far below this.
_LONGEST_LINE = 20_000_000


def write_pack(path: Path, results: Sequence[Result]) -> int:
    """Equal results give equal bytes. Returns how many there are."""
    if not path.name.endswith(ENDING):
        raise InputError(f"--out must end in {ENDING}, as in {path.stem}{ENDING}.")
    if path.exists():
        _require_no_loss(path, results)
    lines = sorted({result.model_dump_json() for result in results})
    with replacing(path) as stream:
        stream.write(gzip.compress("".join(f"{line}\n" for line in lines).encode(), mtime=0))
    return len(lines)


def _require_no_loss(pack: Path, results: Sequence[Result]) -> None:
    try:
        before = _read(pack)
    except InputError:
        raise InputError(f"{pack} exists and is no pack. Delete it, or change --out.") from None
    lost = {result.cell_id for result in before} - {result.cell_id for result in results}
    lost |= _good_places(before) - _good_places(results)
    if lost:
        raise InputError(
            f"{pack} holds cells that these results lack, or have only as failed or skipped: "
            f"{len(lost):,}. To keep them, give it as a place too. To drop them, delete it."
        )


def _good_places(results: Sequence[Result]) -> set[tuple[object, ...]]:
    return {result.cell_id for result in results if result.status == "ok"}


def read_results(places: Iterable[Path]) -> list[Result]:
    """Each place is a pack, a folder that `run` wrote, or a folder of packs or of such folders."""
    places, results = list(places), []
    for place in places:
        found = Store(place).read_all()
        found += [each for pack in _packs(place, has_more=bool(found)) for each in _read(pack)]
        is_empty_shard = len(places) > 1 and (place / "scores.csv").exists()
        if not (found or is_empty_shard):
            raise InputError(
                f"There are no results in '{place}'. Give the folder that `erasebench run` wrote, "
                "the one that holds scores.csv; for shards, each of their folders. Or give a "
                f"pack, a folder of packs, or `{PUBLISHED}`."
            )
        if kept := [result for result in found if result.rerun_fault]:
            warn(
                f"Cells in {place} whose scores are from an earlier run, since the rerun failed or "
                f"was skipped: {len(kept):,}. One is {kept[0].cell}: {kept[0].rerun_fault}"
            )
        results += found
    return results


def _packs(place: Path, *, has_more: bool) -> list[Path]:
    """Subfolders count only where a folder has no results of its own."""
    own = [place] if place.is_file() else sorted(place.glob(f"*{ENDING}"))
    if own or has_more:
        return own
    below = sorted(place.glob(f"*/*{ENDING}"))
    if below or place != PUBLISHED:
        return below
    package = Path(__file__).parents[1]
    # A wheel has them inside the package, and a checkout beside it.
    folders = (package / "published", package.with_name("leaderboards"))
    return next(filter(None, (sorted(each.glob(f"*/*{ENDING}")) for each in folders)), [])


def _read(pack: Path) -> list[Result]:
    results: list[Result] = []
    try:
        with gzip.open(pack) as stream:
            while line := stream.readline(_LONGEST_LINE):
                if not (result := parse(Result, line, pack, migrated_result)):
                    raise OSError(f"line {len(results) + 1} is no result")
                results.append(result)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{pack} is damaged, or is no pack ({error}). Give a folder of results, or a file "
            "that `erasebench pack` wrote."
        ) from None
    return results
