"""The commands that work on stored results: `leaderboard`, `pack`, `verify` and `submit`.

A *cell* is one method on one dataset with one seed, and has one result. A *pack* is many results in
one file.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli import options
from erasebench.cli.options import FILE, FOLDER, flag
from erasebench.cli.output import Output, output_options
from erasebench.errors import InputError
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.workflows.verify import Verification


@click.command()
@options.places
@output_options("site")
@flag("--out", "With --format site: the folder to write it in.", FOLDER, metavar="DIR")
@flag("--suite", "Only its results.", metavar="NAME")
@flag("--profile", "Likewise.", metavar="NAME")
@flag(
    "--table tables",
    "Show only this table of the paper, such as 2 or figure-4. Repeatable.",
    multiple=True,
    metavar="NAME",
)
@flag(
    "--dataset datasets", "Rank on these datasets alone. Repeatable.", multiple=True, metavar="NAME"
)
@flag(
    "--eraser erasers", "Show only these, at their ranks among all.", multiple=True, metavar="NAME"
)
@flag("--metric metrics", "Show only these columns.", multiple=True, metavar="NAME")
@flag("--highlight", "Mark these erasers' rows.", multiple=True, metavar="NAME")
@flag("--figures", "Also write each dataset's figure there, as SVG and PDF.", FOLDER, metavar="DIR")
@options.budget
def leaderboard(
    places: Sequence[Path],
    output_format: str,
    layout: str | None,
    details: bool,
    paper_values: bool,
    bib: Path | None,
    out: Path | None,
    suite: str | None,
    profile: str | None,
    tables: Sequence[str],
    datasets: Sequence[str],
    erasers: Sequence[str],
    metrics: Sequence[str],
    highlight: Sequence[str],
    figures: Path | None,
    max_leakage: float | None,
) -> None:
    """Merge stored results and print their leaderboards.

    Each PLACE is the --out folder of a run, a pack, a folder of packs, or `published`. The default
    is erasebench-out.
    """
    from erasebench.workflows import leaderboard as workflow

    output = Output.from_flags(output_format, layout, bib, details=details)
    view = workflow.View(
        layout=output.layout,
        suite=suite,
        profile=profile,
        tables=tables,
        datasets=datasets,
        erasers=erasers,
        metrics=metrics,
        highlight=highlight,
        paper_values=paper_values,
        max_leakage=max_leakage,
    )
    if output.format == "site":
        from erasebench.workflows.site import site

        log.info(f"Wrote the site. Open {site(places, view, out, figures)} in a browser.")
    elif out:
        raise InputError("--out goes with --format site. Other formats are printed: use > FILE.")
    else:
        output.show(workflow.leaderboard(places, view, figures))


@click.command()
@options.places
@flag("--out", "The file to write, ending in .jsonl.gz.", FILE, required=True)
def pack(places: Sequence[Path], out: Path) -> None:
    """Put stored results in one small file, which `leaderboard` and `verify` read."""
    from erasebench.results.packs import read_results, write_pack

    log.info(f"Wrote {out}. Results: {write_pack(out, read_results(places)):,}.")


@click.command()
@options.places
@flag("--eraser erasers", "Only its cells. Repeatable.", multiple=True, metavar="NAME")
@flag("--dataset datasets", "Likewise.", multiple=True, metavar="NAME")
@flag("--seed seeds", "Likewise.", int, multiple=True, metavar="N")
@flag(
    "--tolerance",
    "How far a score may differ. Other processors round otherwise.",
    click.FloatRange(min=0),
    default=0.02,
    metavar="X",
)
@options.plugins
def verify(
    places: Sequence[Path],
    erasers: Sequence[str],
    datasets: Sequence[str],
    seeds: Sequence[int],
    tolerance: float,
    plugins: Sequence[Path],
) -> None:
    """Run stored cells again, and compare their scores. The exit status is 1 if one differs."""
    from erasebench.planning.request import Workers
    from erasebench.render.fields import one_line
    from erasebench.workflows.verify import CellFilter, verify

    only = CellFilter(erasers, datasets, seeds)
    verdicts = []
    for verification in verify(places, only, tolerance, plugins, Workers(jobs=1)):
        verdicts.append(verification.word)
        for line in _verification_lines(verification):
            click.echo(one_line(line))
    counted = ["agree", "differ", "not verified"]
    if "superseded" in verdicts:
        counted.append("superseded")
    counts = (f"{verdicts.count(verdict)} {verdict}" for verdict in counted)
    click.echo(f"Cells: {', '.join(counts)}.")
    if set(verdicts) != {"agree"}:  # The status 2 means that some cell could not be checked.
        raise click.exceptions.Exit(1 if "differ" in verdicts else 2)


def _verification_lines(verification: "Verification") -> list[str]:
    """Return a line that names a cell, and one for each of its scores or for why it did not run."""
    result = verification.result
    lines = [f"{result.cell}, protocol {result.protocol}"]
    if not verification.comparisons:
        lines.append(f"  {verification.word}: {verification.reason}")
    for comparison in verification.comparisons:
        if comparison.again is None:
            again = f"no value ({verification.reason})"
        else:
            again = f"{comparison.again:.4g}"
        verdict = {True: "agrees", False: "DIFFERS", None: "not compared"}[comparison.agrees]
        others = verification.of_other_seeds(comparison.metric)
        if comparison.agrees is False and others:
            verdict += f" (other seeds gave {', '.join(f'{value:.4g}' for value in others)})"
        lines.append(
            f"  {comparison.metric}: stored {comparison.stored:.4g}, now {again}: {verdict}"
        )
    return lines


@click.command()
@options.places
@options.plugins
@flag("--into", "The published leaderboards.", FOLDER, default="leaderboards", metavar="DIR")
@options.count("--rerun", "Run so many cells of each eraser again, as a check.", least=0, default=1)
def submit(places: Sequence[Path], plugins: Sequence[Path], into: Path, rerun: int) -> None:
    """Check your eraser's results, and add them to the leaderboards of a clone.

    Each PLACE is a pack, or the --out folder of `run --against published`. Only the tables that
    gain a row change. The exit status is 1 if a cell gives other scores when it runs again.
    """
    from erasebench.render.fields import one_line
    from erasebench.workflows import submit as workflow

    try:
        submission = workflow.submit(places, folder=into, plugins=plugins, reruns=rerun)
    except workflow.ScoresDiffer as error:
        raise click.ClickException(str(error)) from None
    click.echo("\n".join(map(one_line, submission.ranks)))
    click.echo("\nCommit these files, and open a pull request:")
    click.echo("\n".join(f"  {path}" for path in submission.changed))
