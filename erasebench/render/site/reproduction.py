"""Sum up the verdicts of a paper's table: whether it reproduces on each of its datasets, and why.

A *control* is a point of reference, such as the untouched vectors, and no real eraser.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from erasebench.ranking.grouping import group_by
from erasebench.ranking.paper import method_for
from erasebench.ranking.standings import DatasetRanking
from erasebench.ranking.verdicts import Agreement, Verdict
from erasebench.render.table import Column, ColumnKind, Row, Table
from erasebench.render.verdicts import with_verdict_notes
from erasebench.results.notes import Note, NoteKind
from erasebench.results.result import TUNED


class Outcome(StrEnum):
    """Whether a paper's numbers on one dataset reproduce. Pages show these words."""

    YES = "Reproduces"
    PARTLY = "Reproduces in part"
    NO = "Does not reproduce"
    #: Even the untouched vectors differ from the paper's, or no eraser has all of its numbers.
    CANNOT_TELL = "Cannot tell"


@dataclass(frozen=True)
class Reproduction:
    """The columns of one dataset in a paper's table, with their verdicts."""

    table: Table
    #: The results that fill the columns.
    source: DatasetRanking
    verdict_column: Column

    @property
    def heading(self) -> str:
        """The paper's name for the dataset, with that of any stand-in."""
        return self.verdict_column.group

    @property
    def verdicts(self) -> list[tuple[Row, Verdict]]:
        """The rows that have a verdict, each with it."""
        values = ((row, row.values.get(self.verdict_column)) for row in self.table.rows)
        return [(row, value) for row, value in values if isinstance(value, Verdict)]

    def erasers_that(self, agreement: str) -> list[str]:
        """Return the names of the erasers with this verdict. Controls are left out."""
        return [
            row.names[0]
            for row, verdict in self.verdicts
            if verdict.agreement == agreement and row.competes
        ]

    @property
    def untouched_differs(self) -> bool:
        """Whether the data gives other numbers than the paper's even before any erasure."""
        stored = self.source.newest.ranking
        return any(
            verdict.agreement is Agreement.DIFFERS
            for row, verdict in self.verdicts
            if stored and row.method and row.method.label == stored.control
        )

    @property
    def outcome(self) -> Outcome:
        """Whether the erasers' rows reproduce."""
        agreeing = self.erasers_that(Agreement.AGREES)
        differing = self.erasers_that(Agreement.DIFFERS)
        if self.untouched_differs or not (agreeing or differing):
            return Outcome.CANNOT_TELL
        if not agreeing:
            return Outcome.NO
        if differing or self.erasers_that(Agreement.INCOMPLETE):
            return Outcome.PARTLY
        return Outcome.YES

    @property
    def causes(self) -> dict[str, list[str]]:
        """Each recorded cause of a difference, with the names of the rows that share it."""
        explained = ((row, verdict) for row, verdict in self.verdicts if verdict.reason)
        by_reason = group_by(explained, lambda pair: str(pair[1].reason))
        return {reason: [row.names[0] for row, _ in pairs] for reason, pairs in by_reason.items()}

    @property
    def spread(self) -> Table | None:
        """A table of each value's lowest and highest seed, or None if no row has several seeds."""
        columns = [
            column
            for column in self.table.columns
            if column.group == self.heading and column.metric
        ]
        rows = [self._row_of_ranges(row, columns) for row in self.table.rows]
        with_values = [row for row in rows if row.values]
        return replace(self.table, columns=columns, rows=with_values) if with_values else None

    def _row_of_ranges(self, row: Row, columns: Sequence[Column]) -> Row:
        """Return a row with the range over the seeds in each column that has several seeds."""
        assert row.method is not None
        record = row.method.record
        method = method_for(record.entry if record.tuning else row.method.label, self.source)
        ranges = {}
        for column in columns:
            scores = method.by_seed(column.metric).values() if method else ()
            values = [score.value for score in scores if score.value is not None]
            if len(values) > 1:
                shown = column.number_format
                ranges[column] = f"{min(values):{shown}} to {max(values):{shown}}"
        return replace(row, values=ranges)


def reproductions_of(table: Table) -> list[Reproduction]:
    """Return the verdicts of a paper's table by dataset. It has none if it has no tolerances."""
    columns = table.columns_of(ColumnKind.VERDICT)
    if not columns:
        return []
    pairs = zip(table.datasets, columns, strict=True)
    return [Reproduction(table, source, column) for source, column in pairs]


def with_our_names(table: Table) -> Table:
    """Return a paper's table whose rows are named as on the site's other pages.

    A paper's name may be ours for another method. It is kept where only its capitals differ.
    """
    rows = []
    notes = list(table.notes)
    for row in table.rows:
        assert row.method is not None
        theirs = row.names[0].removesuffix(TUNED)
        record = row.method.record
        ours = (record.shown_as or record.label).removesuffix(TUNED)
        if ours.casefold() == theirs.casefold():
            rows.append(row)
        else:
            rows.append(replace(row, names=(row.names[0].replace(theirs, ours, 1),)))
            notes.append(Note(NoteKind.LEGEND, f"The paper calls {ours} “{theirs}”."))
    renamed = with_verdict_notes(replace(table, rows=rows, notes=notes))
    # A table that is taken away must still say what the page says beside it.
    outcomes = [
        Note(NoteKind.VERDICT, f"Verdict on {part.heading}: {part.outcome.lower()}.")
        for part in reproductions_of(renamed)
    ]
    return replace(renamed, notes=[*outcomes, *renamed.notes])
