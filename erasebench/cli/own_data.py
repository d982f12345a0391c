"""`fit`, `apply` and `audit`"""

import json
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.options import ENTRY, FILE, flag
from erasebench.cli.printing import plugin_faults
from erasebench.log import log


@click.command()
@flag("--eraser", "The one to fit.", required=True, metavar=ENTRY)
@flag("--out", "The file to save it in.", FILE, required=True, metavar="MODEL")
@options.data(required=True)
@options.columns
@options.auditing
@options.plugins
def fit(eraser: str, out: Path, **flags: Any) -> None:
    """Fit one eraser on the training rows, audit it on the others, and save both."""
    from erasebench.planning.request import Request
    from erasebench.render.terminal import paragraphs
    from erasebench.workflows import fit as workflow

    request = Request.of(erasers=eraser, **flags)
    with plugin_faults(label := request.erasers[0].label):
        click.echo(paragraphs(workflow.fit(request, out).lines()))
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
    """Erase a file of any size with a saved eraser. Other columns and the row order are kept."""
    from erasebench.planning.request import Request
    from erasebench.workflows import apply as workflow

    with plugin_faults(f"The eraser in {model}"):
        log.info(f"Wrote {out}. Rows: {workflow.apply(Request.of(**flags), model, out):,}.")


@click.command()
@options.data(required=True)
@flag("--erased", "The same rows after erasure. Adds retention.", FILE)
@options.max_leakage("Exit with 1 if leakage is above this.")
@flag("--json as_json", "Print one JSON object.", is_flag=True)
@options.columns
@options.auditing
@options.plugins
def audit(erased: Path | None, max_leakage: float | None, as_json: bool, **flags: Any) -> None:
    """Measure how much of a concept can be read from --data, or from --erased."""
    from erasebench.planning.request import Request
    from erasebench.render.terminal import paragraphs
    from erasebench.workflows import audit as workflow

    found = workflow.audit(Request.of(max_leakage=max_leakage, **flags), erased)
    click.echo(json.dumps(found.as_dict()) if as_json else paragraphs(found.lines()))
    if max_leakage is not None and not workflow.is_within(found, max_leakage):
        log.info(f"Leakage is {found.leakage:.3f}, above the limit of {max_leakage:g}.")
        raise click.exceptions.Exit(1)
