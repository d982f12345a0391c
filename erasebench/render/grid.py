"""Lay a table out as grids of text: what the terminal, Markdown and LaTeX have in common.

A grid is as much of a table as fits the width. A format gives a `Style`, which escapes and
decorates each text, and then sets the grids in its own way.
"""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from tabulate import tabulate

from erasebench.ranking.standings import Section
from erasebench.render.fields import Field, field_of, one_line
from erasebench.render.folding import fold
from erasebench.render.legend import section_title
from erasebench.render.table import Column, ColumnKind, Mark, Row, Table, TableKind

#: Longer texts in a grid are wrapped to this many characters, where a format allows that.
NAME_WIDTH = 32
#: The spaces between two columns. tabulate also pads each heading by as many.
GAP = 2
#: Follows the name of a highlighted row.
POINTER = " ◄"
#: The columns that say who wins: the rank, the score, and the metrics that the score is made of.
#: They come first, and stay together if the table is split into several grids.
VERDICT_KINDS = (ColumnKind.SEEDS, ColumnKind.RANK, ColumnKind.SCORE, ColumnKind.FACTOR)


def _with_pointer(name: str, row: Row) -> str:
    """Return a row's name, followed by a pointer if the row is highlighted."""
    return name + POINTER if row.is_highlighted else name


@dataclass(frozen=True)
class Style:
    """How one text format writes the parts of a table."""

    #: Turns a line of text, which may be a user's, into text that the format shows as it is.
    escape: Callable[[str], str]
    #: Decorates an escaped value with its rank among the best three of its column. It is also
    #: called for the column's other values, with the rank None, so that it can pad them alike.
    with_top_rank: Callable[[str, int | None], str]
    #: Decorates the escaped name of a row.
    row_name: Callable[[str, Row], str] = _with_pointer
    #: Decorates an escaped number of a paper's.
    paper_value: Callable[[str], str] = str
    #: In a paper's table, its numbers stand beside ours, and not on a line below.
    has_paper_beside: bool = False
    #: The signs after a heading which say that higher, or lower, values are better.
    up: str = "↑"
    down: str = "↓"
    #: One character of padding, which aligns a column where only some values have a mark.
    blank: str = ""
    #: The characters that fit across, counted as in plain text.
    width: int = 120
    #: Room is short. A value with an interval shows no standard deviation, only the columns of
    #: `VERDICT_KINDS` stay together, headings are not padded, and a section's title spans all
    #: columns.
    is_compact: bool = False

    def text(self, raw: str) -> str:
        """Return any text as one escaped line."""
        return self.escape(one_line(raw))


# Plain text at its widest. Every format is folded by this measure, whatever its markup adds.
_MEASURE = Style(
    escape=lambda text: text[:NAME_WIDTH].replace("±", "+-"),
    with_top_rank=lambda value, _: f"{value} (1)",
    blank=" ",
)


@dataclass(frozen=True)
class Grid:
    """Lines of escaped text under headings."""

    headings: list[str]
    #: "left" or "right", for each column.
    alignments: list[str]
    lines: list[list[str]]
    #: For each column, the heading that it shares with its neighbours. Empty if none has one.
    groups: Sequence[str] = ()
    #: The table's columns that it holds, beside the names.
    columns: Sequence[Column] = ()

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group's heading, and its number of columns."""
        return [(heading, len(list(members))) for heading, members in groupby(self.groups)]

    def text(self, table_format: str) -> str:
        """Return the grid in one of tabulate's formats, without the groups."""
        return tabulate(
            self.lines, self.headings, table_format, disable_numparse=True, colalign=self.alignments
        )


def grids(table: Table, style: Style) -> list[Grid]:
    """Lay the table out in as many grids as it takes to fit the style's width."""
    if table.status_without_data:
        return [Grid(["Method", "Status"], ["left", "left"], [["all", table.status_without_data]])]
    if not table.rows:
        return []
    fields = {
        column: [field_of(row, column, is_compact=style.is_compact) for row in table.rows]
        for column in table.columns
    }
    layout = _Layout(table, fields, style)
    measured = _Layout(table, fields, replace(_MEASURE, is_compact=style.is_compact))
    folded = (layout.grid(columns) for columns in _fold(table, measured, style))
    return [grid for grid in folded if grid.lines]


def wrap(text: str, width: int, *, split_words: bool) -> str:
    """Break the text into lines of this width, but never at a hyphen."""
    return textwrap.fill(text, width, break_long_words=split_words, break_on_hyphens=False)


def _fold(table: Table, measured: "_Layout", style: Style) -> list[Sequence[Column]]:
    """Split the table's columns into runs of neighbours, each of which fits the style's width.

    `measured` is the table's layout in plain text, which supplies the widths.
    """

    def room_for(columns: Sequence[Column]) -> int:
        """Return the width that the rows' names leave for these columns."""
        return style.width - measured.width_of_names(columns)

    leading = []
    if table.is_ranked:
        leading = table.columns_of(*VERDICT_KINDS)
        if not style.is_compact:
            leading += table.columns_of(ColumnKind.ATTACK)
    runs = fold(table.columns, measured.width_of, room_for, len(leading))
    if table.columns_of(ColumnKind.VERDICT) and len(runs) > 1:
        # A verdict stays beside the numbers of its dataset.
        groups = groupby(table.columns, lambda column: column.group)
        return [
            run for _, group in groups for run in fold(list(group), measured.width_of, room_for)
        ]
    if table.kind is TableKind.SUMMARY and len(runs) > 1:
        # A summary has one grid. If that is too wide, it loses the score on each dataset, and then
        # the rank on each kind of data.
        kept = [column for column in table.columns if column.kind is not ColumnKind.DATASET]
        if len(fold(kept, measured.width_of, room_for)) > 1:
            kept = [column for column in kept if column.kind is not ColumnKind.MODALITY]
        return [kept]
    return runs


class _Layout:
    """The texts of one table in one style, from which a grid of any of its columns can be made."""

    def __init__(self, table: Table, fields: Mapping[Column, list[Field]], style: Style) -> None:
        self._table = table
        self._style = style
        #: For each column: each row's value, and each row's number from a paper.
        self._values: dict[Column, list[str]] = {}
        self._paper_values: dict[Column, list[str]] = {}
        for column in table.columns:
            self._write_column(column, fields[column])

    def grid(self, columns: Sequence[Column]) -> Grid:
        """Return the grid of these columns, with the rows' names at its left."""
        style = self._style
        names = [style.text(heading) for heading in self._table.name_headings]
        groups = ["" for _ in names] + [style.text(column.group) for column in columns]
        return Grid(
            headings=names + [self._heading(column) for column in columns],
            alignments=["left" for _ in names] + [_alignment(column) for column in columns],
            lines=self._lines(columns),
            groups=groups if self._table.has_groups else (),
            columns=columns,
        )

    def width_of(self, column: Column) -> int:
        """Return the characters that a column takes, with the gap before it."""
        padding = 0 if self._style.is_compact else GAP
        texts = self._values[column] + self._paper_values[column]
        return GAP + max(len(self._heading(column)) + padding, *map(len, texts))

    def width_of_names(self, columns: Sequence[Column]) -> int:
        """Return the characters that the rows' names take in a grid of these columns."""
        headings = self._table.name_headings
        lines = self._lines(columns)
        if self._style.is_compact:  # A section's title spans all columns there.
            lines = [line for line in lines if any(line[1:])]
        widths = [
            max([len(heading) + GAP, *(len(line[index]) for line in lines)])
            for index, heading in enumerate(headings)
        ]
        return sum(widths) + GAP * (len(headings) - 1)

    def _heading(self, column: Column) -> str:
        """Return a column's heading, with the style's arrow towards better values."""
        heading = self._style.text(column.heading)
        if column.higher_is_better is None:
            return heading
        return f"{heading} {self._style.up if column.higher_is_better else self._style.down}"

    def _write_column(self, column: Column, fields: Sequence[Field]) -> None:
        """Compute and store the texts of every row in one column, from its fields."""
        style = self._style
        used_marks = {mark for field in fields for mark in field.marks}
        # On a line of the paper's numbers, this mark has room without widening the column.
        marks_paper_line = Mark.DIFFERS in used_marks and not style.has_paper_beside
        if marks_paper_line:
            used_marks.remove(Mark.DIFFERS)
        marks = [mark for mark in Mark if mark in used_marks]
        has_top_three = any(field.top_rank for field in fields)

        values = []
        paper_values = []
        for field in fields:
            value = style.text(field.text)
            if field.interval:
                value += f" ({style.text(field.interval)})"
            paper = style.paper_value(style.text(field.paper)) if field.paper else ""
            if has_top_three:
                value = style.with_top_rank(value, field.top_rank)
            if marks_paper_line:
                value, paper = self._with_difference(field, value, paper, has_top_three)
            elif has_top_three and paper:
                paper = style.with_top_rank(paper, None)
            value += self._marks_text(field, marks, is_aligned=not column.is_text)
            if paper and style.has_paper_beside:
                value = f"{value} {paper}"
                paper = ""
            values.append(value)
            paper_values.append(paper)
        self._values[column] = values
        self._paper_values[column] = paper_values

    def _with_difference(
        self, field: Field, value: str, paper: str, has_top_three: bool
    ) -> tuple[str, str]:
        """Return our value and the paper's, aligned. The paper's is marked if they differ."""
        mark_room = self._style.blank * len(" ≠")
        if paper:
            paper += self._marks_text(field, [Mark.DIFFERS], is_aligned=True)
        if not has_top_three:
            return value + mark_room, paper
        # Our value is followed by " (1)" or by as much room, which is twice the mark's.
        return value, paper + mark_room if paper else ""

    def _marks_text(self, field: Field, marks: Sequence[Mark], *, is_aligned: bool) -> str:
        """Return the field's marks as text.

        `marks` are all that occur in its column. If `is_aligned`, blanks stand for those that this
        field lacks, so that the numbers line up.
        """
        text = ""
        for mark in marks:
            if mark in field.marks:
                text += f" {self._style.text(mark.value)}"
            elif is_aligned:
                text += self._style.blank * (1 + len(mark.value))
        return text

    def _lines(self, columns: Sequence[Column]) -> list[list[str]]:
        """Return the lines for these columns: rows, a paper's numbers, and the sections' titles."""
        style = self._style
        no_names = ["" for _ in self._table.name_headings[1:]]
        lines = []
        section = Section.MAIN
        for index, row in enumerate(self._table.rows):
            values = [self._values[column][index] for column in columns]
            if not any(values):
                continue
            if row.section is not section:
                section = row.section
                lines.append(
                    [style.text(section_title(section)), *no_names, *("" for _ in columns)]
                )
            name, *further_names = (style.text(name) for name in row.names)
            lines.append([style.row_name(name, row), *further_names, *values])
            paper_values = [self._paper_values[column][index] for column in columns]
            if any(paper_values):
                paper_name = style.paper_value(style.text(row.paper_name))
                lines.append([paper_name, *no_names, *paper_values])
        return lines


def _alignment(column: Column) -> str:
    """Return "left" for a column of words, and "right" for one of numbers."""
    return "left" if column.is_text else "right"
