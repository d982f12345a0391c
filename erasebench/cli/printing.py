"""What commands print, and how they end."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from erasebench.cli.presenting import is_ascii
from erasebench.errors import PLUGIN_FAULTS, InputError, Unavailable, describe, place_of
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.planning.request import Request
    from erasebench.ranking.table import Table
    from erasebench.render.sheet import Sheet
    from erasebench.results.result import Result
    from erasebench.workflows.reporting import Report


@contextmanager
def plugin_faults(owner: str) -> Iterator[None]:
    """Outside a run there is no failed cell to hold a plugin's error, so it ends the command."""
    try:
        yield
    except (InputError, Unavailable, MemoryError):
        raise
    except PLUGIN_FAULTS as error:
        raise click.ClickException(f"{owner} failed: {describe(error)}{place_of(error)}") from None


def show(tables: Sequence["Table"], sheets: Sequence["Sheet"]) -> None:
    from erasebench.render import terminal

    click.echo(terminal.render(tables, sheets, ascii_only=is_ascii()), nl=False, file=sys.stdout)


def end_cells(results: Sequence["Result"], out: Path, *, needs_some: bool = True) -> None:
    """Count the cells, and end the command if one failed or none could run."""
    from erasebench.results.result import require_some
    from erasebench.results.store import Store

    statuses = [result.status for result in results]
    counts = ", ".join(f"{statuses.count(each)} {each}" for each in ("ok", "skipped", "failed"))
    log.info(f"Cells: {counts}. The scores are in {out / 'scores.csv'}.")
    said = set()
    for result in (each for each in results if each.status == "failed"):
        log.info(f"Failed: {result.cell}. See {Store(out).traceback_of(result)}")
        if result.data is None and result.reason not in said:  # No table tells of it.
            said.add(result.reason)
            log.info(f"  {result.reason}")
    if "failed" in statuses:
        raise click.exceptions.Exit(1)
    if needs_some:
        require_some(results)


def data_flags(request: "Request") -> dict[str, Any]:
    """Those that give another command the same data."""
    finders = [each.label for each in request.finders]
    others = {"finder": finders, "goal": request.goal}
    names = {"names": ",".join(request.columns.names) or None}
    return {"data": request.data, **request.columns.given, **names, **others}


def command(name: str, flags: dict[str, Any]) -> str:
    """As it would be typed."""
    words = (
        f"--{'no-' * (each is False)}{flag.replace('_', '-')}"
        + ("" if isinstance(each, bool) else f" {shlex.quote(str(each))}")
        for flag, value in flags.items()
        for each in (value if isinstance(value, tuple | list) else [value])
        if each is not None
    )
    return f"  erasebench {name} {' '.join(words)}"


def report_of(path: Path | None) -> "Report | None":
    """With the flags of this command that were typed."""
    from erasebench.workflows.reporting import Report

    context = click.get_current_context()
    typed = {
        each.opts[0].removeprefix("--"): context.params[each.name]
        for each in context.command.params
        if each.name and context.get_parameter_source(each.name) == ParameterSource.COMMANDLINE
    }
    return Report(path, command(str(context.command.name), typed).strip()) if path else None
