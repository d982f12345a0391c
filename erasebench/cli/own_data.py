"""The commands for the user's own data: `fit`, `apply`, `audit` and `ship`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import click

from erasebench.cli import options
from erasebench.cli.command_lines import requested_report
from erasebench.cli.options import ENTRY, FILE, flag
from erasebench.cli.printing import plugin_faults
from erasebench.errors import LimitNotMet
from erasebench.log import log, stdout_joins_stderr, warn, warnings_on_screen

# Commands import the rest when they run, so that --help loads no numerical library.
if TYPE_CHECKING:
    from erasebench.planning.arguments import DataArguments
    from erasebench.planning.file_arguments import FileArguments
    from erasebench.planning.suite import ProfileName
    from erasebench.results.audit import Audit
    from erasebench.workflows.ship import Target

_CANNOT_TELL = 2


@click.command()
@flag("--eraser", "The eraser to fit. With --max-leakage it is optional.", metavar=ENTRY)
@options.max_leakage("Find the eraser and setting that keep most at this leakage, or save nothing.")
@options.prove
@flag(
    "--tuned-on",
    "Give --eraser the parameters that the published search chose on this dataset.",
    metavar="DATASET",
)
@flag("--out", "The file to save it in.", FILE, required=True, metavar="MODEL")
@options.data(required=True)
@options.columns
@options.auditing
@options.keep_space
@options.report
@options.plugins
def fit(
    eraser: str | None,
    max_leakage: float | None,
    prove: bool,
    tuned_on: str | None,
    out: Path,
    data: Path,
    concept: tuple[str, ...],
    by: str | None,
    suite: str | None,
    profile: "ProfileName",
    seed: int,
    device: str,
    threads: int,
    keep_space: bool,
    report: Path | None,
    plugins: tuple[Path, ...],
    **columns: Unpack["DataArguments"],
) -> None:
    """Fit an eraser on the train rows, audit it on the others, and save both.

    With --max-leakage, a search chooses the eraser without the test rows. The exit status is then 1
    if the limit is not met, and 2 if that cannot be told.
    """
    from erasebench.planning.arguments import data_source
    from erasebench.planning.request import Hardware, Selection
    from erasebench.ranking.gate import Verdict
    from erasebench.text.entries import parse_entry
    from erasebench.workflows import fit as workflow

    selection = Selection(
        suite=suite,
        plugins=plugins,
        erasers=() if eraser is None else (parse_entry(eraser),),
        profile=profile,
        first_seed=seed,
        max_leakage=max_leakage,
        prove=prove,
    )
    try:
        with plugin_faults(selection.erasers[0].label if selection.erasers else "The eraser"):
            fitted = workflow.fit(
                data_source(data, concept, columns, by),
                selection,
                Hardware(device=device, threads=threads),
                out=out,
                tuned_on=tuned_on,
                keep_space=keep_space,
                report=requested_report(report),
            )
    except LimitNotMet as error:
        old_file = f", and {out} is still the earlier file" if out.exists() else ""
        log.info(f"{error}\nNothing was saved{old_file}.")
        raise click.exceptions.Exit(Verdict(error.audit["verdict"]).exit_status) from None
    _print_audit(fitted.audit)
    if max_leakage is not None:
        log.info(str(fitted.verdict))
    log.info(f"Saved {fitted.label} in {out}. `erasebench apply` erases a file with it.")


@click.command()
@click.argument("model", type=FILE)
@options.data(required=True)
@flag("--out", "The erased file. Its ending chooses the format.", FILE, required=True)
@flag("--encoder", "The encoder of the fit, if it has moved.", metavar="ID")
@options.reading
@options.device
@options.plugins
def apply(
    model: Path,
    data: Path,
    out: Path,
    device: str,
    plugins: tuple[Path, ...],
    **reading: Unpack["FileArguments"],
) -> None:
    """Erase a file of any size with a saved eraser. The rows keep their order.

    Other columns are copied, but for those that give away a concept that is to be hidden.
    """
    from erasebench.planning.file_arguments import source_for_applying
    from erasebench.workflows import apply as workflow

    source = source_for_applying(data, reading)
    with plugin_faults(f"The eraser in {model}"):
        row_count = workflow.apply(model, source, out, device, plugins)
    log.info(f"Wrote {out}. Rows: {row_count:,}.")


@click.command()
@options.data(required=True)
@flag("--erased", "The same rows after erasure. Adds retention.", FILE)
@flag("--erased-obsm", "The vectors of an erased .h5ad file, if not X_erased.", metavar="KEY")
@flag(
    "--model",
    "A saved eraser, to erase --data as new rows. With --erased: the eraser that made it, and rows "
    "are split as for its fit.",
    FILE,
)
@options.max_leakage("Exit with 1 if leakage is above this, and with 2 if that cannot be told.")
@options.prove_or_not
@flag("--json as_json", "Print one JSON object.", is_flag=True)
@options.columns
@options.auditing
@options.report
@options.plugins
def audit(
    data: Path,
    erased: Path | None,
    erased_obsm: str | None,
    model: Path | None,
    max_leakage: float | None,
    prove: bool | None,
    as_json: bool,
    concept: tuple[str, ...],
    by: str | None,
    suite: str | None,
    profile: "ProfileName",
    seed: int,
    device: str,
    threads: int,
    report: Path | None,
    plugins: tuple[Path, ...],
    **columns: Unpack["DataArguments"],
) -> None:
    """Measure how much of a concept can be read from --data, or from --erased.

    With --model and no --erased, the saved eraser erases --data, which must hold new rows. The
    columns, the encoder and the limit are those of its fit, unless flags give others. The exit
    status is then 0 only for a pass.
    """
    from erasebench.formats.own.erased_rows import erased_source
    from erasebench.planning.arguments import data_source
    from erasebench.planning.request import Hardware, Selection
    from erasebench.workflows import audit as workflow

    erases_new_rows = model is not None and erased is None
    with _eraser_faults(model) if erases_new_rows else nullcontext():
        result, verdict = workflow.audit(
            data_source(data, concept, columns, by),
            Selection(
                suite=suite,
                plugins=plugins,
                profile=profile,
                first_seed=seed,
                max_leakage=max_leakage,
            ),
            Hardware(device=device, threads=threads),
            erased=erased_source(erased, erased_obsm),
            model=model,
            prove=prove,
            report=requested_report(report),
        )
    json_fields = (result.as_dict() | verdict.as_dict()) if as_json else None
    _print_audit(result, json_fields, told_later=verdict.reason or "")
    if verdict.verdict is not None:
        log.info(str(verdict))
        raise click.exceptions.Exit(verdict.exit_status)
    if erases_new_rows:  # A job that lacks its limit must not look like one that passed.
        raise click.exceptions.Exit(_CANNOT_TELL)


@click.command()
@click.argument("model", type=FILE)
@click.option("--to", required=True, type=click.Choice(["onnx", "sentence-transformers"]))
@flag("--out", "The file or folder to write.", click.Path(path_type=Path), "PATH", required=True)
@flag(
    "--encoder",
    "The model that made the vectors, or the encoder of the fit if it has moved.",
    metavar="ID",
)
@flag(
    "--allow-training-rows",
    "Export an eraser that holds training rows. Whoever gets the export can read them.",
    is_flag=True,
)
@options.plugins
def ship(
    model: Path,
    to: "Target",
    out: Path,
    encoder: str | None,
    allow_training_rows: bool,
    plugins: tuple[Path, ...],
) -> None:
    """Export a saved eraser for serving. The export is run and compared before it is written."""
    from erasebench.workflows import ship as workflow

    with plugin_faults(f"The eraser in {model}"):
        advice = workflow.ship(
            model,
            to,
            out,
            encoder=encoder,
            allow_training_rows=allow_training_rows,
            plugins=plugins,
        )
    click.echo("\n".join(advice))


@contextmanager
def _eraser_faults(model: Path | None) -> Iterator[None]:
    """Within the block, end an audit if the eraser's code raises, but not as one that failed."""
    try:
        with plugin_faults(f"The eraser in {model}"):
            yield
    except click.ClickException as error:
        error.exit_code = _CANNOT_TELL  # type: ignore[misc]
        raise


def _print_audit(
    result: "Audit", json_fields: dict[str, Any] | None = None, told_later: str = ""
) -> None:
    """Print the audit as text, or as JSON if `json_fields` is given.

    If stdout and stderr go to the same place, each warning is printed only once. Otherwise nobody
    may read stdout, so the warnings go to stderr as well. `told_later` is a text that the caller
    will print on stderr. Warnings that it contains are not printed there a second time.
    """
    from erasebench.render.audit_text import audit_lines
    from erasebench.render.terminal import paragraphs

    if json_fields is None and stdout_joins_stderr():
        in_later_text = {warning for warning in result.warnings if warning in told_later}
        shown_elsewhere = warnings_on_screen() | in_later_text
        notes = tuple(note for note in result.notes if note not in shown_elsewhere)
        click.echo(paragraphs(list(audit_lines(result.model_copy(update={"notes": notes})))))
        return

    click.echo(json.dumps(json_fields) if json_fields else paragraphs(list(audit_lines(result))))
    for warning in result.warnings:
        if warning not in told_later:
            warn(warning)
