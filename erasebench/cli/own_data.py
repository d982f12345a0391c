"""`fit`, `apply`, `audit` and `ship`"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.options import ENTRY, FILE, flag
from erasebench.cli.printing import plugin_faults, report_of
from erasebench.log import log, warn
from erasebench.results.audit import Audit


@click.command()
@flag("--eraser", "The one to fit.", required=True, metavar=ENTRY)
@flag("--out", "The file to save it in.", FILE, required=True, metavar="MODEL")
@options.data(required=True)
@options.columns
@options.auditing
@options.keep_space
@options.report
@options.plugins
def fit(eraser: str, out: Path, report: Path | None, **flags: Any) -> None:
    """Fit one eraser on the training rows, audit it on the others, and save both."""
    from erasebench.planning.request import Request
    from erasebench.workflows import fit as workflow

    request = Request.of(erasers=eraser, jobs="auto", **flags)
    with plugin_faults(label := request.erasers[0].label):
        _show(workflow.fit(request, out, report_of(report)))
    log.info(f"Saved {label} in {out}. `erasebench apply` erases a file with it.")


@click.command()
@click.argument("model", type=FILE)
@options.data(required=True)
@flag("--out", "Its ending chooses the format.", FILE, required=True)
@flag("--encoder", "The encoder of the fit, if it has moved.", metavar="ID")
@options.reading
@options.device
@options.plugins
def apply(model: Path, out: Path, **flags: Any) -> None:
    """Erase a file of any size with a saved eraser. The rows keep their order.

    Other columns are copied, but for those that give away a concept that is to be hidden.
    """
    from erasebench.planning.request import Request
    from erasebench.workflows import apply as workflow

    with plugin_faults(f"The eraser in {model}"):
        rows = workflow.apply(Request.of(jobs="auto", **flags), model, out)
    log.info(f"Wrote {out}. Rows: {rows:,}.")


@click.command()
@options.data(required=True)
@flag("--erased", "The same rows after erasure. Adds retention.", FILE)
@flag("--erased-obsm", "The vectors of an erased .h5ad file, if not X_erased.", metavar="KEY")
@flag("--model", "The saved eraser that made --erased. Rows are split as for its fit.", FILE)
@options.max_leakage("Exit with 1 if leakage is above this, and with 2 if that cannot be told.")
@flag("--json as_json", "Print one JSON object.", is_flag=True)
@options.columns
@options.auditing
@options.report
@options.plugins
def audit(max_leakage: float | None, as_json: bool, report: Path | None, **flags: Any) -> None:
    """Measure how much of a concept can be read from --data, or from --erased."""
    from erasebench.ranking.gate import judge
    from erasebench.workflows import audit as workflow

    found = workflow.audit(max_leakage=max_leakage, jobs="auto", report=report_of(report), **flags)
    verdict = judge(found, max_leakage)
    as_object = found.as_dict() | verdict.as_dict() if as_json else None
    _show(found, as_object, told_later=verdict.reason or "")
    if max_leakage is not None:
        log.info(str(verdict))
        raise click.exceptions.Exit(verdict.exit_status)


@click.command()
@click.argument("model", type=FILE)
@click.option("--to", "target", required=True, type=click.Choice(["onnx", "sentence-transformers"]))
@flag("--out", "The file or folder to write.", click.Path(path_type=Path), "PATH", required=True)
@flag(
    "--encoder",
    "The model that made the vectors, or the encoder of the fit if it has moved.",
    metavar="ID",
)
@flag(
    "--allow-training-rows allows_rows",
    "Export an eraser that holds training rows. Whoever gets the export can read them.",
    is_flag=True,
)
@options.plugins
def ship(
    model: Path,
    target: str,
    out: Path,
    encoder: str | None,
    allows_rows: bool,
    plugins: Sequence[Path],
) -> None:
    """Export a saved eraser for serving. The export is run and compared before it is written."""
    from erasebench.workflows import ship as workflow

    with plugin_faults(f"The eraser in {model}"):
        advice = workflow.ship(model, target, out, encoder, [*plugins], allows_rows=allows_rows)
    click.echo("\n".join(advice))


def _show(found: Audit, as_object: dict[str, Any] | None = None, told_later: str = "") -> None:
    from erasebench.render.audit_text import audit_lines
    from erasebench.render.terminal import paragraphs

    click.echo(json.dumps(as_object) if as_object else paragraphs([*audit_lines(found)]))
    if as_object or not sys.stdout.isatty():  # Nobody may be reading that.
        for warning in found.warnings:
            if warning not in told_later:
                warn(warning)
