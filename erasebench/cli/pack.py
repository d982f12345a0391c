"""`erasebench pack`"""

from collections.abc import Sequence
from pathlib import Path

import click

from erasebench.cli.common import places_argument, say, warn
from erasebench.cli.data_options import FILE
from erasebench.errors import InputError


@click.command()
@places_argument
@click.option("--out", required=True, type=FILE, help="The file to write, ending in .jsonl.gz.")
def pack(places: Sequence[Path], out: Path) -> None:
    """Put stored results in one small file, which `leaderboard` and `verify` read."""
    from erasebench.results.packs import ENDING, read_results, write_pack

    if not out.name.endswith(ENDING):
        raise InputError(f"--out must end in {ENDING}, as in {out.stem}{ENDING}.")
    say(f"Wrote {out}. Results: {write_pack(out, read_results(places, warn)):,}.")
