"""What commands print, and with which exit status they end.

A *cell* is one method on one dataset with one seed, and has one result.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli.output import is_ascii
from erasebench.errors import (
    PLUGIN_FAULTS,
    InputError,
    LimitNotMet,
    Unavailable,
    describe,
    describe_location,
)
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.render.table import Table
    from erasebench.results.result import Result


@contextmanager
def plugin_faults(owner: str) -> Iterator[None]:
    """Within the block, end the command with one line if a plugin's code raises.

    This is for commands that call a plugin directly. In a run, such an error only fails its cell.
    `owner` names what failed, at the start of the line.
    """
    try:
        yield
    except (InputError, LimitNotMet, Unavailable, MemoryError):
        raise
    except PLUGIN_FAULTS as error:
        raise click.ClickException(
            f"{owner} failed: {describe(error)}{describe_location(error)}"
        ) from None


def show(tables: Sequence["Table"]) -> None:
    """Print the tables for a terminal."""
    from erasebench.render import terminal

    click.echo(terminal.render(tables, ascii_only=is_ascii()), nl=False, file=sys.stdout)


def report_cells_and_exit(
    results: Sequence["Result"], out: Path, *, needs_some: bool = True
) -> None:
    """Log how many cells were ok, skipped and failed, and exit with status 1 if any failed.

    With `needs_some`, it is also an error if every cell was skipped.
    """
    from erasebench.results.result import require_some
    from erasebench.results.store import Store

    statuses = [result.status for result in results]
    counts = [f"{statuses.count(status)} {status}" for status in ("ok", "skipped", "failed")]
    log.info(f"Cells: {', '.join(counts)}. The scores are in {out / 'scores.csv'}.")

    failed = [result for result in results if result.status == "failed"]
    given_reasons = set()
    for result in failed:
        log.info(f"Failed: {result.cell}. See {Store(out).traceback_of(result)}")
        # A dataset that failed to load has no table in which the reason could stand.
        if result.data is None and result.reason not in given_reasons:
            given_reasons.add(result.reason)
            log.info(f"  {result.reason}")
    if failed:
        raise click.exceptions.Exit(1)
    if needs_some:
        require_some(results)
