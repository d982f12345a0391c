"""Show only a part of a table. Ranks and marks stay those among all methods.

A *label* is a plugin's name with its parameters. A *control* is a point of reference, such as the
untouched vectors.
"""

from collections.abc import Collection
from dataclasses import replace

from erasebench.render.legend import numbers_in
from erasebench.render.table import Row, Table, TableKind
from erasebench.render.verdicts import with_verdict_notes, without_verdicts
from erasebench.results.notes import Note, NoteKind

# However short a ranking must be, it keeps so many of its best rows.
_FEWEST_ROWS = 3


def only_erasers(table: Table, labels: Collection[str]) -> Table | None:
    """Return the table with only these erasers and its control, or None if it has none of them."""

    def is_wanted(row: Row) -> bool:
        """Return whether the row shows one of the erasers."""
        return row.method is not None and row.method.record.label in labels

    if not any(map(is_wanted, table.rows)):
        return None
    rows = [row for row in table.rows if is_wanted(row) or _is_reference(row, table)]
    notes = list(table.notes)
    if table.is_ranked and len(rows) < len(table.rows):
        text = "Ranks are among all erasers, also those that are not shown."
        notes.insert(0, Note(NoteKind.RANKING, text))
    return with_verdict_notes(replace(table, rows=rows, notes=notes))


def only_metrics(table: Table, labels: Collection[str]) -> Table | None:
    """Return the table without the columns of other metrics, or None if it has none of these.

    An overall ranking, or one within the suite's leakage budget, is returned as it is.
    """
    if table.kind in (TableKind.OVERALL, TableKind.SUMMARY, TableKind.BUDGET):
        return table
    wanted = [column for column in table.columns if column.metric in labels]
    if not wanted:
        return None
    has_values = any(number.estimate.mean is not None for number in numbers_in(table.rows, wanted))
    if table.kind is TableKind.PAPER and not has_values:
        return None
    if any(column.metric and column not in wanted for column in table.columns):
        table = without_verdicts(table)  # They may rest on numbers that are no longer shown.
    return table.with_columns(
        column for column in table.columns if column in wanted or not column.metric
    )


def without_last_rows(table: Table, count: int, hint: str) -> Table:
    """Leave out up to `count` of the lowest rows of the main ranking, and say so in a note.

    Controls and highlighted rows stay. `hint` is a sentence on where to find the others.
    """
    # The main section is the only one whose value is false.
    ordinary = [
        index
        for index, row in enumerate(table.rows)
        if row.method and not (row.section or row.is_highlighted or row.method.record.is_control)
    ]
    dropped = ordinary[_FEWEST_ROWS:][-count:] if count > 0 else []
    if not dropped:
        return table
    rows = [row for index, row in enumerate(table.rows) if index not in dropped]
    note = Note(NoteKind.RANKING, f"{len(dropped)} lower rows are not shown. {hint}")
    return replace(table, rows=rows, notes=[note, *table.notes])


def _is_reference(row: Row, table: Table) -> bool:
    """Return whether the row is the control that the other rows are compared with.

    That is the one which the suite's ranking names. Without a ranking, it is the first row if that
    is a control.
    """
    if row.method is None:
        return False
    ranking = table.datasets[0].newest.ranking
    if ranking:
        return row.method.label == ranking.control
    return row is table.rows[0] and row.method.record.is_control
