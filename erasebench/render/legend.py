"""The sentences that say how to read tables: their score, their marks, and remarks on methods."""

from collections.abc import Iterable, Sequence

from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import MethodResults, Section
from erasebench.render.table import Column, Mark, Number, Row, Table, TableKind
from erasebench.results.notes import NoteKind

_MARKS = {
    Mark.FOOLS_PROBE: '!: the paper\'s probe says "erased", and the audit disagrees.',
    Mark.RISING: "^: leakage still rises with the attackers' rows, so more rows would find more.",
    Mark.HARM: "harm: its score is below that of doing nothing, beyond the paired 95% interval.",
    Mark.PROVEN: (
        "proven: at 95% confidence, no attacker reads more than the budget of the whole concept, "
        "or of a number's quartile. Any other leakage is only measured."
    ),
}
_TOP_THREE = "(1), (2), (3): the best three of a column, controls aside. Equal values share a mark."
_MAPPED_BACK = (
    "mapped back: its output is in another space, so a ridge regression takes it to the model's."
)


def legend_lines(tables: Sequence[Table]) -> list[str]:
    """Return all that a reader needs to read these tables, with each sentence once."""
    notes = (note for table in tables for note in table.legend)
    lines = [note.text for note in notes if note.kind is NoteKind.LEGEND]
    lines += protocol_warnings(tables)
    lines += mark_lines(tables)
    for table in tables:
        lines += [column.legend for column in table.columns if column.legend]
    return list(dict.fromkeys(lines))


def protocol_warnings(tables: Iterable[Table]) -> list[str]:
    """Return the weakness of each earlier protocol whose leakage these tables show.

    A protocol is a numbered version of the rules for splitting and auditing.
    """
    notes = (note for table in tables for note in table.legend)
    return sorted({note.text for note in notes if note.kind is NoteKind.PROTOCOL})


def mark_lines(tables: Sequence[Table]) -> list[str]:
    """Return a sentence on each kind of mark that stands after a number in these tables."""
    marks: set[Mark] = set()
    has_top_three = False
    for table in tables:
        for number in numbers_in(table.rows, table.columns):
            marks |= number.marks
            # The caption of a paper's table explains these itself.
            if number.top_rank and table.kind is not TableKind.PAPER:
                has_top_three = True
    lines = [sentence for mark, sentence in _MARKS.items() if mark in marks]
    if has_top_three:
        lines.append(_TOP_THREE)
    return lines


def numbers_in(rows: Iterable[Row], columns: Sequence[Column]) -> list[Number]:
    """Return the numbers that these rows have in these columns."""
    values = (row.values.get(column) for row in rows for column in columns)
    return [value for value in values if isinstance(value, Number)]


def remark_lines(tables: Iterable[Table]) -> list[str]:
    """Return the suites' remarks on these tables' methods, and explain any "mapped back".

    Methods with the same remark share one line.
    """
    methods: list[MethodResults] = [method for table in tables for method in table.methods]
    remarked = (method.record for method in methods if method.record.remark)
    lines = [
        f"{', '.join(dict.fromkeys(record.name for record in records))}: {remark}"
        for remark, records in group_by(remarked, lambda record: record.remark).items()
    ]
    if any(method.is_mapped_back for method in methods):
        lines.append(_MAPPED_BACK)
    return lines


def section_title(section: Section) -> str:
    """Return the line that starts a section of a table. The main section has none."""
    if section is Section.MAIN:
        return ""
    if section is Section.CURVES:
        return "Trade-off curves"
    return f"Ranked apart: {section}"
