"""Lines of text under headings: what the terminal, Markdown and LaTeX each set in their way."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tabulate import tabulate


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    alignments: list[str]
    lines: list[list[str]]
    #: For each column, a heading that it shares with its neighbours; or none at all.
    groups: Sequence[str] = ()

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group's heading, and its number of columns."""
        return [(heading, len([*members])) for heading, members in groupby(self.groups)]

    def text(self, form: str) -> str:
        """In one of tabulate's formats, without the groups."""
        alignments = self.alignments
        return tabulate(self.lines, self.headings, form, disable_numparse=True, colalign=alignments)
