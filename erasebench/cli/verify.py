"""`erasebench verify`"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli.common import open_registry, places_argument, plugin_option, warn
from erasebench.errors import InputError, Unavailable


@click.command()
@places_argument
@click.option(
    "--eraser", "erasers", multiple=True, metavar="NAME", help="Only its cells. Repeatable."
)
@click.option("--dataset", "datasets", multiple=True, metavar="NAME", help="Likewise.")
@click.option("--seed", "seeds", multiple=True, type=int, metavar="N", help="Likewise.")
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=0.02,
    metavar="X",
    help="How far a score may differ. Other processors round otherwise.",
)
@plugin_option
def verify(places: Sequence[Path], tolerance: float, plugins: Sequence[Path], **only: Any) -> None:
    """Run stored cells again, and compare their scores. The exit status is 1 if one differs."""
    from erasebench.execution.limits import Execution
    from erasebench.render.columns import one_line
    from erasebench.results.packs import read_results
    from erasebench.results.store import Store
    from erasebench.workflows.run import run_cells
    from erasebench.workflows.verify import cell_of, compare

    chosen = [
        result
        for result in read_results(places, warn)
        if result.status == "ok"
        if not only["erasers"] or {result.eraser.name, result.eraser.label} & {*only["erasers"]}
        if not only["datasets"] or {result.dataset.name, result.dataset.label} & {*only["datasets"]}
        if not only["seeds"] or result.seed in only["seeds"]
    ]
    if not chosen:
        raise InputError("No stored cell with scores matches. `erasebench leaderboard` shows them.")
    registry, verdicts = open_registry(plugins), []
    for result in chosen:
        click.echo(one_line(f"{result.eraser.label} on {result.dataset.label}, seed {result.seed}"))
        try:
            cell = cell_of(result, only["erasers"], registry, warn)
            with tempfile.TemporaryDirectory() as empty:  # So that nothing is reused.
                [again] = run_cells(
                    [cell], Store(Path(empty), warn), lambda _: None, Execution(1, plugins=plugins)
                )
            found = list(compare(result, again, tolerance, cell))
        except (InputError, Unavailable) as error:
            click.echo(one_line(f"  not verified: {error}"))
            verdicts.append("not verified")
            continue
        for each in found:
            value = f"no value ({again.reason})" if each.again is None else f"{each.again:.4g}"
            word = {True: "agrees", False: "DIFFERS", None: "not compared"}[each.agrees]
            click.echo(one_line(f"  {each.metric}: stored {each.stored:.4g}, now {value}: {word}"))
        verdicts.append("differ" if any(each.agrees is False for each in found) else "agree")
    counts = ", ".join(
        f"{verdicts.count(each)} {each}" for each in ("agree", "differ", "not verified")
    )
    click.echo(f"Cells: {counts}.")
    if set(verdicts) != {"agree"}:
        raise click.exceptions.Exit(1 if "differ" in verdicts else 2)
