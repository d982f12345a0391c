"""The notes below a paper's table that explain its verdicts: agrees, or differs and why."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from erasebench.ranking.verdicts import Agreement, NoReason, Verdict
from erasebench.render.table import Column, ColumnKind, Row, Table
from erasebench.results.notes import Note, NoteKind
from erasebench.results.paper import PaperMetric

_INCOMPLETE = "incomplete: no number differs, but one that the paper reports is missing here."


def tolerance_note(metrics: Iterable[PaperMetric]) -> Note:
    """Return the note that says how near each of these metrics must be to the paper's."""
    limits = dict.fromkeys(f"{metric.heading} {_tolerance_text(metric)}" for metric in metrics)
    text = f"A row agrees if each number that the paper reports is within: {'; '.join(limits)}."
    return Note(NoteKind.TOLERANCE, text)


def with_verdict_notes(table: Table) -> Table:
    """Return the table with the reasons for just the rows and columns of verdicts that it has."""
    columns = table.columns_of(ColumnKind.VERDICT)
    if not columns:
        return table
    texts = [text for column in columns for text in _reasons(table.rows, column)]
    verdicts = (verdict for row in table.rows for verdict in _verdicts_of(row, columns))
    if any(verdict.agreement is Agreement.INCOMPLETE for verdict in verdicts):
        texts.append(_INCOMPLETE)
    others = [note for note in table.notes if note.kind is not NoteKind.VERDICT]
    return replace(table, notes=[*(Note(NoteKind.VERDICT, text) for text in texts), *others])


def without_verdicts(table: Table) -> Table:
    """Return the table without its columns of verdicts, and without their reasons."""
    columns = [column for column in table.columns if column.kind is not ColumnKind.VERDICT]
    notes = [note for note in table.notes if note.kind is not NoteKind.VERDICT]
    return replace(table, columns=columns, notes=notes)


def with_brief_verdicts(table: Table) -> Table:
    """Return the table with one note in place of its verdicts, for a summary that lacks room.

    A summary never shows the paper profile, so there is no reason to give.
    """
    columns = table.columns_of(ColumnKind.VERDICT)
    if not columns:
        return table
    names = defaultdict(list)
    for row in table.rows:
        agreements = {verdict.agreement for verdict in _verdicts_of(row, columns)}
        # A row that differs on one dataset differs, whatever it does on the others.
        for agreement in (Agreement.DIFFERS, Agreement.INCOMPLETE, Agreement.AGREES):
            if agreement in agreements:
                names[agreement].append(row.names[0])
                break
    sentences = [
        f"{agreement.capitalize()}: {', '.join(names[agreement])}."
        for agreement in Agreement
        if agreement in names
    ]
    if Agreement.DIFFERS in names:
        sentences.append("`--profile paper` compares at the paper's settings, and gives reasons.")
    brief = without_verdicts(table)
    return replace(brief, notes=[Note(NoteKind.VERDICT, " ".join(sentences)), *brief.notes])


def verdict_fields(table: Table, row: Row) -> dict[str, str]:
    """Return a row's verdicts, with the metrics that differ and why, for CSV and the data frame."""
    fields = {}
    for column in table.columns_of(ColumnKind.VERDICT):
        for verdict in _verdicts_of(row, [column]):
            differences = (f"{metric} {side}" for metric, side in verdict.differences.items())
            fields[column.key] = verdict.agreement.value
            fields[f"{column.key} differences"] = "; ".join(differences)
            fields[f"{column.key} reason"] = str(verdict.reason)
    return fields


def _verdicts_of(row: Row, columns: Iterable[Column]) -> list[Verdict]:
    """Return the verdicts that a row has in these columns."""
    values = (row.values.get(column) for column in columns)
    return [value for value in values if isinstance(value, Verdict)]


def _reasons(rows: Iterable[Row], column: Column) -> list[str]:
    """Return each reason in a column of verdicts, after the names of all rows that share it."""
    names = defaultdict(list)
    for row in rows:
        for verdict in _verdicts_of(row, [column]):
            if verdict.reason:
                names[verdict.reason].append(row.names[0])
    # The real reasons come first.
    in_order = sorted(names, key=lambda reason: isinstance(reason, NoReason))
    return [
        f"{', '.join(names[reason])} {'differs' if len(names[reason]) == 1 else 'differ'} on "
        f"{column.group}: {reason}"
        for reason in in_order
    ]


def _tolerance_text(metric: PaperMetric) -> str:
    """Return a metric's tolerance in words, such as "3 points" or "20% of it (at least 0.01)"."""
    limits = []
    if metric.relative_tolerance:
        limits.append(f"{metric.relative_tolerance * 100:g}% of it")
    if metric.tolerance or not limits:
        absolute = metric.tolerance or 0
        is_percentage = metric.format.endswith("%")
        limits.append(f"{absolute * 100:g} points" if is_percentage else f"{absolute:g}")
    return limits[0] if len(limits) == 1 else f"{limits[0]} (at least {limits[1]})"
