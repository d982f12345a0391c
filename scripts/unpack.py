"""Let a run resume from packed results: python scripts/unpack.py FOLDER_OF_PACKS OUT"""

import sys
from pathlib import Path

from erasebench.results.packs import ENDING, read_results
from erasebench.results.store import Store


def unpack(folder: Path, out: Path) -> None:
    """Write each result in the folder's pack to a file in `out`, unless that file exists."""
    store = Store(out)
    for result in read_results(folder.glob(f"results{ENDING}")):
        if not store.path_of(result).exists():
            store.save(result)


if __name__ == "__main__":
    unpack(*map(Path, sys.argv[1:]))
