"""The flags that choose how a leaderboard is shown, and printing it in that way."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from erasebench.cli.options import FILE, Decorator, flag, stacked
from erasebench.errors import InputError
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.workflows.leaderboard import Board


def output_options(*further_formats: str) -> Decorator:
    """Return the decorator that adds --format, --layout and their companions to a command."""
    return stacked(
        click.option(
            "--format",
            "output_format",
            type=click.Choice(["terminal", "md", "csv", "tex", "html", *further_formats]),
            default="terminal",
            help="How to write the tables.",
        ),
        flag(
            "--layout",
            "summary: the main table of the suite's paper, and one ranking. paper: all tables of "
            "that paper. details: a table for each dataset, with every metric.",
            click.Choice(["summary", "paper", "details"]),
        ),
        flag("--details", "Short for --layout details.", is_flag=True),
        flag("--paper-values/--no-paper-values", "Show a paper's numbers with ours.", default=True),
        flag("--bib", "With --format tex: write what the tables cite to this file.", FILE),
    )


@dataclass(frozen=True)
class Output:
    """How a command prints its tables."""

    format: str
    #: The command applies this when it builds the tables. None leaves the choice to it.
    layout: str | None
    #: The file for the BibTeX entries that the LaTeX tables cite.
    bib: Path | None

    @classmethod
    def from_flags(
        cls, output_format: str, layout: str | None, bib: Path | None, *, details: bool
    ) -> "Output":
        """Combine the flags, and raise an InputError if they contradict each other."""
        if details and layout not in (None, "details"):
            raise InputError(f"Give either --details or --layout {layout}, not both.")
        if bib and output_format != "tex":
            raise InputError("--bib goes with --format tex.")
        return cls(output_format, "details" if details else layout, bib)

    def show(self, board: "Board", afterword: str = "") -> None:
        """Print the board's tables, and then the `afterword`, a text such as a recommendation.

        In any format but the terminal's, the afterword goes to stderr, since it would spoil a file.
        """
        from erasebench.workflows.leaderboard import LINES

        if self.bib:
            board.write_bib(self.bib)
        if self.format == "terminal":
            ending = f"\n{afterword}\n" if afterword else ""
            # A summary and its afterword must together fit in `LINES` lines.
            text = board.text("terminal", ascii_only=is_ascii(), lines=LINES - ending.count("\n"))
            click.echo((text + ending).lstrip("\n"), nl=False, file=sys.stdout)
            return
        # These are files, so they are UTF-8 whatever the terminal is.
        click.echo(board.text(self.format).encode(errors="replace"), nl=False)
        if afterword:
            log.info(afterword)


def is_ascii() -> bool:
    """Return whether standard output has an encoding that may lack arrows and dashes."""
    return not (sys.stdout.encoding or "").lower().startswith("utf")
