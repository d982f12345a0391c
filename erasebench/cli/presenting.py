"""The flags that choose the form of a leaderboard, and printing it in that form."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from erasebench.cli.options import FILE, Decorator, flag, stacked
from erasebench.errors import InputError
from erasebench.log import log

if TYPE_CHECKING:
    from erasebench.workflows.leaderboard import Board


def options(*further_formats: str) -> Decorator:
    return stacked(
        click.option(
            "--format",
            "form",
            type=click.Choice(["terminal", "md", "csv", "tex", "html", *further_formats]),
            default="terminal",
        ),
        flag(
            "--layout",
            "The paper's main table and one ranking; all the paper's tables; or a table for each "
            "dataset, with every metric.",
            click.Choice(["summary", "paper", "details"]),
        ),
        flag("--details", "Short for --layout details.", is_flag=True),
        flag("--paper-values/--no-paper-values", "Show a paper's numbers with ours.", default=True),
        flag("--bib", "With --format tex: write what the tables cite to this file.", FILE),
    )


class Form(NamedTuple):
    form: str
    layout: str | None
    paper_values: bool
    bib: Path | None

    @classmethod
    def taken_from(cls, flags: dict[str, Any]) -> "Form":
        chosen, in_detail = cls(*map(flags.pop, cls._fields)), flags.pop("details")
        if in_detail and chosen.layout not in (None, "details"):
            raise InputError(f"Give either --details or --layout {chosen.layout}, not both.")
        if chosen.bib and chosen.form != "tex":
            raise InputError("--bib goes with --format tex.")
        return chosen._replace(layout="details") if in_detail else chosen

    def show(self, board: "Board", afterword: str = "") -> None:
        """The afterword goes to stderr where it would spoil a file."""
        from erasebench.workflows.leaderboard import LINES

        if self.bib:
            board.write_bib(self.bib)
        if self.form == "terminal":
            ending = afterword and f"\n{afterword}\n"
            text = board.text("terminal", ascii_only=is_ascii(), lines=LINES - ending.count("\n"))
            click.echo((text + ending).lstrip("\n"), nl=False, file=sys.stdout)
            return
        # These are files, so they are UTF-8 whatever the terminal is.
        click.echo(board.text(self.form).encode(errors="replace"), nl=False)
        if afterword:
            log.info(afterword)


def is_ascii() -> bool:
    return not (sys.stdout.encoding or "").lower().startswith("utf")
