"""`leaderboard`, `pack`, `verify` and `submit`"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from erasebench.cli import options, presenting
from erasebench.cli.options import FILE, FOLDER, flag
from erasebench.errors import InputError
from erasebench.log import log


@click.command()
@options.places
@presenting.options("site")
@flag("--out", "With --format site: the folder to write it in.", FOLDER, metavar="DIR")
@flag("--suite", "Only its results.", metavar="NAME")
@flag("--profile", "Likewise.", metavar="NAME")
@flag(
    "--dataset datasets", "Rank on these datasets alone. Repeatable.", multiple=True, metavar="NAME"
)
@flag(
    "--eraser erasers", "Show only these, at their places among all.", multiple=True, metavar="NAME"
)
@flag("--metric metrics", "Show only these columns.", multiple=True, metavar="NAME")
@flag("--highlight", "Mark these erasers' rows.", multiple=True, metavar="NAME")
@flag("--figures", "Also write each dataset's figure there, as SVG and PDF.", FOLDER, metavar="DIR")
@options.budget
def leaderboard(
    places: Sequence[Path], figures: Path | None, out: Path | None, **flags: Any
) -> None:
    """Merge stored results and print their leaderboards.

    Each PLACE is the --out folder of a run, a pack, a folder of packs, or `published`. The default
    is erasebench-out.
    """
    from erasebench.workflows import leaderboard as workflow

    form = presenting.Form.taken_from(flags)
    view = workflow.View(layout=form.layout, paper_values=form.paper_values, **flags)
    if form.form == "site":
        from erasebench.workflows.site import site

        log.info(f"Wrote the site. Open {site(places, view, out, figures)} in a browser.")
    elif out:
        raise InputError("--out goes with --format site. Other formats are printed: use > FILE.")
    else:
        form.show(workflow.leaderboard(places, view, figures))


@click.command()
@options.places
@flag("--out", "The file to write, ending in .jsonl.gz.", FILE, required=True)
def pack(places: Sequence[Path], out: Path) -> None:
    """Put stored results in one small file, which `leaderboard` and `verify` read."""
    from erasebench.results.packs import read_results, write_pack

    log.info(f"Wrote {out}. Results: {write_pack(out, read_results(places)):,}.")


@click.command()
@options.places
@flag("--eraser", "Only its cells. Repeatable.", multiple=True, metavar="NAME")
@flag("--dataset", "Likewise.", multiple=True, metavar="NAME")
@flag("--seed", "Likewise.", int, multiple=True, metavar="N")
@flag(
    "--tolerance",
    "How far a score may differ. Other processors round otherwise.",
    click.FloatRange(min=0),
    default=0.02,
    metavar="X",
)
@options.plugins
def verify(places: Sequence[Path], tolerance: float, plugins: Sequence[Path], **only: Any) -> None:
    """Run stored cells again, and compare their scores. The exit status is 1 if one differs."""
    from erasebench.render.columns import one_line
    from erasebench.workflows import verify as workflow

    words = []
    for verdict in workflow.verify(places, only, tolerance, plugins=plugins, jobs=1):
        words.append(verdict.word)
        click.echo(one_line(f"{verdict.result.cell}, protocol {verdict.result.protocol}"))
        if not verdict.comparisons:
            click.echo(one_line(f"  {verdict.word}: {verdict.reason}"))
        for each in verdict.comparisons:
            value = f"no value ({verdict.reason})" if each.again is None else f"{each.again:.4g}"
            word = {True: "agrees", False: "DIFFERS", None: "not compared"}[each.agrees]
            click.echo(one_line(f"  {each.metric}: stored {each.stored:.4g}, now {value}: {word}"))
    shown = ("agree", "differ", "not verified", *{"superseded"}.intersection(words))
    counts = (f"{words.count(each)} {each}" for each in shown)
    click.echo(f"Cells: {', '.join(counts)}.")
    if set(words) != {"agree"}:
        raise click.exceptions.Exit(1 if "differ" in words else 2)


@click.command()
@options.places
@options.plugins
@flag("--into", "The published leaderboards.", FOLDER, default="leaderboards", metavar="DIR")
@options.count("--rerun", 0, "Run so many cells of each eraser again, as a check.", default=1)
def submit(places: Sequence[Path], plugins: Sequence[Path], into: Path, rerun: int) -> None:
    """Check your eraser's results, and add them to the leaderboards of a clone.

    Each PLACE is a pack, or the --out folder of `run --against published`. Only the tables that
    gain a row change. The exit status is 1 if a cell gives other scores when it runs again.
    """
    from erasebench.render.columns import one_line
    from erasebench.workflows import submit as workflow

    try:
        submitted = workflow.submit(places, into, plugins, rerun)
    except workflow.Differs as error:
        raise click.ClickException(str(error)) from None
    click.echo("\n".join(map(one_line, submitted.ranks)))
    click.echo("\nCommit these files, and open a pull request:")
    click.echo("\n".join(f"  {path}" for path in submitted.changed))
