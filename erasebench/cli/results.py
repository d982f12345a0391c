"""`leaderboard`, `pack` and `verify`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options
from erasebench.cli.printing import (
    is_ascii_only,
    show,
)
from erasebench.log import log


@click.command()
@options.places_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "md", "csv", "tex", "html"]),
    default="terminal",
)
@click.option(
    "--figures",
    type=options.FOLDER,
    metavar="DIR",
    help="Also write each dataset's figure there, as SVG and PDF.",
)
@options.budget_option
def leaderboard(form: str, **flags: Any) -> None:
    """Merge stored results and print their leaderboards.

    Each PLACE is the --out folder of a run, or a pack; the default is erasebench-out.
    """
    from erasebench.workflows import leaderboard as workflow

    text = workflow.leaderboard(**flags).text(form, ascii_only=is_ascii_only())
    if form == "terminal":
        show(text)
    else:  # These are files, so they are UTF-8 whatever the terminal is.
        click.echo(text.encode(errors="replace"), nl=False)


@click.command()
@options.places_argument
@click.option(
    "--out", required=True, type=options.FILE, help="The file to write, ending in .jsonl.gz."
)
def pack(places: Sequence[Path], out: Path) -> None:
    """Put stored results in one small file, which `leaderboard` and `verify` read."""
    from erasebench.results.packs import read_results, write_pack

    log.info(f"Wrote {out}. Results: {write_pack(out, read_results(places)):,}.")


@click.command()
@options.places_argument
@click.option("--eraser", multiple=True, metavar="NAME", help="Only its cells. Repeatable.")
@click.option("--dataset", multiple=True, metavar="NAME", help="Likewise.")
@click.option("--seed", multiple=True, type=int, metavar="N", help="Likewise.")
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=0.02,
    metavar="X",
    help="How far a score may differ. Other processors round otherwise.",
)
@options.plugin_option
def verify(places: Sequence[Path], tolerance: float, plugins: Sequence[Path], **only: Any) -> None:
    """Run stored cells again, and compare their scores. The exit status is 1 if one differs."""
    from erasebench.render.columns import one_line
    from erasebench.workflows import verify as workflow

    words = []
    for verdict in workflow.verify(places, only, tolerance, plugins=plugins, jobs=1):
        words.append(verdict.word)
        click.echo(one_line(verdict.result.cell))
        if not verdict.comparisons:
            click.echo(one_line(f"  not verified: {verdict.reason}"))
        for each in verdict.comparisons:
            value = f"no value ({verdict.reason})" if each.again is None else f"{each.again:.4g}"
            word = {True: "agrees", False: "DIFFERS", None: "not compared"}[each.agrees]
            click.echo(one_line(f"  {each.metric}: stored {each.stored:.4g}, now {value}: {word}"))
    counts = (f"{words.count(each)} {each}" for each in ("agree", "differ", "not verified"))
    click.echo(f"Cells: {', '.join(counts)}.")
    if set(words) != {"agree"}:
        raise click.exceptions.Exit(1 if "differ" in words else 2)
