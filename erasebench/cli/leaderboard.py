"""`erasebench leaderboard`"""

from collections.abc import Sequence
from pathlib import Path

import click

from erasebench.cli.common import budget_option, places_argument, print_tables, say, warn
from erasebench.errors import InputError


@click.command()
@places_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "md", "csv", "tex", "html"]),
    default="terminal",
)
@click.option(
    "--figures",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each dataset's figure there, as SVG and PDF.",
)
@budget_option
def leaderboard(
    places: Sequence[Path], form: str, figures: Path | None, max_leakage: float | None
) -> None:
    """Merge stored results and print their leaderboards.

    Each PLACE is the --out folder of a run, or a pack; the default is erasebench-out.
    """
    from erasebench.ranking.leaderboard import build_tables
    from erasebench.ranking.observations import current_findings, observations
    from erasebench.render import latex, markdown, spreadsheet
    from erasebench.render.figures import plotting
    from erasebench.render.finder_sheets import build_sheets
    from erasebench.results.packs import read_results

    results = read_results(places, warn)
    tables = build_tables(results, max_leakage)
    if max_leakage is not None and not any(table.ranking for table in tables):
        raise InputError(
            "--max-leakage needs results with leakage and retention, and these have none. Run a "
            "suite that has a ranking again; stored scores are kept."
        )
    if figures:
        say(f"Figures in {figures}: {plotting.write_figures(tables, figures)}.")
    if form == "terminal":
        print_tables(tables, build_sheets(results))
        return
    if form == "csv":
        text = spreadsheet.render(tables, observations(current_findings(results)[0]))
    elif form == "html":
        from erasebench.render import webpage

        text = webpage.render(tables, build_sheets(results), warn)
    else:
        text = {"md": markdown.render, "tex": latex.render}[form](tables, build_sheets(results))
    # These are files, so they are UTF-8 whatever the terminal is.
    click.echo(text.encode(errors="replace"), nl=False)
