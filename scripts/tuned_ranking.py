"""Compute a suite's tuned ranking: python scripts/tuned_ranking.py SUITE [DATASET...]

This takes many hours, so it works one dataset at a time and keeps each finished one in the suite's
folder of leaderboards/, where it can be committed. Its searches go into searches.jsonl, and its
results into the subfolder unfinished. When the last dataset that counts has ended, those results
replace the suite's published ones.
"""

import shutil
import sys
from pathlib import Path

import erasebench
from erasebench.files import file_name
from erasebench.planning.suite import open_suite
from erasebench.registry import Registry
from erasebench.results.packs import ENDING, read_results, write_pack
from erasebench.results.result import Result
from erasebench.results.searches import SEARCHES_FILE, add_searches, read_searches
from erasebench.workflows.publication import OUR_PACK

ROOT = Path(__file__).parents[1]
# The results folders, from which a dataset that was stopped halfway goes on.
WORK = ROOT / "erasebench-out" / "published"


def compute(suite: str, dataset: str, part: Path) -> None:
    """Search and score all erasers on one dataset, and store both in the part's folder."""
    out = WORK / suite / file_name(dataset)
    try:
        erasebench.run(suite, tuned=True, datasets=[dataset], jobs="auto", keep_fits=0, out=out)
    finally:  # Searches that have ended are kept even if the run is stopped.
        searches = read_searches([out / SEARCHES_FILE])
        if searches:
            add_searches(part / SEARCHES_FILE, searches)
    # The folder may also hold settings that an earlier search chose, before its space was widened.
    keys = {search.key for search in searches}
    results = [result for result in read_results([out]) if not is_outdated(result, keys)]
    failed = [result for result in results if result.status == "failed"]
    if failed:
        sys.exit(f"{failed[0].cell} failed: {failed[0].reason} Mend that, and run this again.")
    write_pack(unfinished_pack(part, dataset), results)


def is_outdated(result: Result, current_keys: set[str]) -> bool:
    """Return whether the result's setting comes from none of the searches with these keys."""
    search = result.eraser.search
    return bool(search and search.trials and search.key not in current_keys)


def unfinished_pack(part: Path, dataset: str) -> Path:
    """Return the file in which a dataset's results wait for those of the suite's other datasets."""
    return part / "unfinished" / f"{file_name(dataset)}{ENDING}"


def main(suite: str, *datasets: str) -> None:
    """Compute the named datasets, or else all that count and are missing, and publish if done."""
    part = ROOT / "leaderboards" / suite
    counted = open_suite(suite, Registry()).counted_datasets("standard", unpaired=())
    unknown = set(datasets) - set(counted)
    if unknown:
        sys.exit(f"{min(unknown)} does not count in {suite}. These do: {', '.join(counted)}.")
    packs = {dataset: unfinished_pack(part, dataset) for dataset in counted}
    for dataset in datasets or counted:
        if not packs[dataset].exists():
            compute(suite, dataset, part)

    missing = [dataset for dataset in counted if not packs[dataset].exists()]
    if missing:
        print(f"{suite} is published once these have ended too: {', '.join(missing)}.")
        return
    results = read_results(packs.values())
    (part / OUR_PACK).unlink(missing_ok=True)
    write_pack(part / OUR_PACK, results)
    shutil.rmtree(part / "unfinished")
    print(f"{suite} has ended. Run leaderboards/tables.sh, and update leaderboards/README.md.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
