"""`erasebench audit`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import (
    audit_options,
    max_leakage_option,
    open_registry,
    plugin_option,
    print_lines,
    say,
    use_device,
    warn,
)
from erasebench.cli.data_options import FILE, column_options, data_option, take_choices
from erasebench.errors import InputError


@click.command()
@data_option(required=True)
@click.option("--erased", type=FILE, help="The same rows after erasure. Adds retention.")
@max_leakage_option("Exit with 1 if leakage is above this.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@column_options
@audit_options
@plugin_option
def audit(
    data: Path,
    erased: Path | None,
    max_leakage: float | None,
    as_json: bool,
    suite: str | None,
    plugins: Sequence[Path],
    **flags: Any,
) -> None:
    """Measure how much of a concept can be read from --data, or from --erased."""
    from erasebench.formats.own.sources import read_own
    from erasebench.workflows.audit import audit_cell, audit_vectors, read_erased
    from erasebench.workflows.preparing import suite_for

    columns, registry = take_choices(flags), open_registry(plugins)
    flags["device"] = use_device(flags["device"])
    if columns.concept and (columns.finder or columns.concept_terms):
        raise InputError("Audit either the labels of --concept or a discovered concept, not both.")
    own = read_own(data, columns, say, registry)
    Z = None if erased is None else read_erased(erased, own, columns, say)
    cell, loaded = audit_cell(own, suite_for(own, suite, registry), registry, warn, **flags)
    split = loaded.split(cell)
    found = audit_vectors(cell, loaded, split, None if Z is None else Z[split.rows])
    if erased is not None and not columns.split:
        found.notes.append(
            "If the eraser was fitted on any of these rows, the audit holds only with the split of "
            "that fit: the rows, --concept, --seed and --group of `erasebench fit`, or a --split "
            "column."
        )
    if as_json:
        click.echo(json.dumps(found.as_dict()))
    else:
        print_lines(found.lines())
    if max_leakage is None:
        return
    if found.leakage is None:
        raise InputError(f"--max-leakage cannot be checked. {' '.join(found.notes)}")
    if max_leakage < (found.noise_floor or 0):
        warn(
            f"The limit of {max_leakage:g} is below the noise floor of {found.noise_floor:.2f}, so "
            "luck may decide. Give more rows."
        )
    if found.leakage > max_leakage:
        say(f"Leakage is {found.leakage:.3f}, above the limit of {max_leakage:g}.")
        raise click.exceptions.Exit(1)
