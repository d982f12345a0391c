"""`erasebench fit`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import (
    audit_options,
    open_registry,
    plugin_faults,
    plugin_option,
    print_lines,
    say,
    use_device,
    warn,
)
from erasebench.cli.data_options import FILE, column_options, data_option, take_choices


@click.command()
@click.option("--eraser", required=True, metavar="NAME[:KEY=VALUE,...]", help="The one to fit.")
@click.option("--out", required=True, type=FILE, metavar="MODEL", help="The file to save it in.")
@data_option(required=True)
@column_options
@audit_options
@plugin_option
def fit(
    eraser: str, out: Path, data: Path, suite: str | None, plugins: Sequence[Path], **flags: Any
) -> None:
    """Fit one eraser on the training rows, audit it on the others, and save both."""
    from erasebench.files import require_not_input, require_writable
    from erasebench.formats.own.sources import read_own
    from erasebench.text.entries import parse_entry
    from erasebench.workflows.fit import fit_and_audit
    from erasebench.workflows.preparing import suite_for

    columns, entry, registry = take_choices(flags), parse_entry(eraser), open_registry(plugins)
    registry.get("eraser", entry.name)
    flags["device"] = use_device(flags["device"])
    require_not_input(out, [data, columns.labels, *plugins])
    own = read_own(data, columns, say, registry)
    require_writable(out.parent)
    chosen = suite_for(own, suite, registry)
    with plugin_faults(entry.label):
        fitted, audit = fit_and_audit(own, chosen, entry, registry, warn, **flags)
        fitted.save(out)
    print_lines(audit.lines())
    say(f"Saved {entry.label} in {out}. `erasebench apply` erases a file with it.")
