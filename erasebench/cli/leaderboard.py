"""`erasebench leaderboard`"""

from collections.abc import Sequence
from pathlib import Path

import click

from erasebench.cli.common import budget_option, print_tables, warn
from erasebench.errors import InputError


@click.command()
@click.argument(
    "folders", metavar="DIR...", nargs=-1, type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--format", "form", type=click.Choice(["terminal", "md", "csv", "tex"]), default="terminal"
)
@budget_option
def leaderboard(folders: Sequence[Path], form: str, max_leakage: float | None) -> None:
    """Merge stored results and print their leaderboards.

    Each DIR is the --out folder of a run; the default is erasebench-out.
    """
    from erasebench.reporting import latex, markdown, spreadsheet
    from erasebench.reporting.discovery import build_sheets
    from erasebench.reporting.leaderboard import build_tables
    from erasebench.reporting.observations import current_findings, observations
    from erasebench.running.store import Store

    results = []
    for folder in folders or [Path("erasebench-out")]:
        found = Store(folder, warn).read_all()
        if not (
            found or (len(folders) > 1 and (folder / "scores.csv").exists())
        ):  # An empty shard.
            raise InputError(
                f"There are no results in '{folder}'. Give the folder that `erasebench run` wrote, "
                "the one that holds scores.csv."
            )
        results += found
    tables = build_tables(results, max_leakage)
    if max_leakage is not None and not any(table.ranking for table in tables):
        raise InputError(
            "--max-leakage needs results with leakage and retention, and these have none. Run a "
            "suite that has a ranking again; stored scores are kept."
        )
    if form == "terminal":
        print_tables(tables, build_sheets(results))
        return
    if form == "csv":
        text = spreadsheet.render(tables, observations(current_findings(results)[0]))
    else:
        text = {"md": markdown.render, "tex": latex.render}[form](tables, build_sheets(results))
    # These are files, so they are UTF-8 whatever the terminal is.
    click.echo(text.encode(errors="replace"), nl=False)
