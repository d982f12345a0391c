"""The public function `pack`."""

from pathlib import Path

from erasebench.api.validation import validated
from erasebench.planning.argument_types import Location, Locations, as_paths
from erasebench.results.packs import read_results, write_pack


@validated
def pack(places: Locations = "erasebench-out", *, out: Location) -> int:
    """Put stored results in one small file that ends in .jsonl.gz, and return their number.

    `places` are the results folders, or other such files, to read.
    """
    return write_pack(Path(out), read_results(as_paths(places)))
