"""`erasebench apply`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import (
    device_option,
    open_registry,
    plugin_faults,
    plugin_option,
    say,
    use_device,
    warn,
)
from erasebench.cli.data_options import FILE, data_option, reading_options, take_choices


@click.command()
@click.argument("model", type=FILE)
@data_option(required=True)
@click.option("--out", required=True, type=FILE, help="Its ending chooses the format.")
@click.option("--encoder", metavar="ID", help="The encoder of the fit, if it has moved.")
@reading_options
@device_option
@plugin_option
def apply(
    model: Path, data: Path, out: Path, device: str, plugins: Sequence[Path], **flags: Any
) -> None:
    """Erase a file of any size with a saved eraser. Other columns and the row order are kept."""
    from erasebench.contracts.model_file import load_eraser
    from erasebench.files import require_not_input
    from erasebench.workflows.apply import apply_to_file

    require_not_input(out, [data, model, *plugins])
    eraser = load_eraser(model, open_registry(plugins))
    device = use_device(device)
    if "device" in eraser.get_params(deep=False) and device != "cpu":
        eraser.set_params(device=device)
    with plugin_faults(eraser.name):
        rows = apply_to_file(eraser, data, out, take_choices(flags), say, warn)
    say(f"Wrote {out}. Rows: {rows:,}.")
