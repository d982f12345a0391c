"""Tables to take away from the pages that quote single rows of many rankings.

Those are a method's page, and the list of each dataset's winner. A *series* is a suite under one
profile and protocol.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from erasebench.ranking.standings import MethodResults
from erasebench.render.builders.common import settings_text
from erasebench.render.legend import remark_lines, section_title
from erasebench.render.site.contents import DatasetPage, MethodPage, SuitePage
from erasebench.render.table import Caption, Column, ColumnKind, Row, Table
from erasebench.results.notes import Note, NoteKind

_QUOTED_KINDS = (ColumnKind.RANK, ColumnKind.SCORE, ColumnKind.FACTOR)
_OVERALL = "Overall"
_DESCRIPTION = (
    "Each row is from its own ranking, with 95% intervals; a range of ranks is a tie, and * marks "
    "the Pareto front."
)


class _Quote(NamedTuple):
    """One row of a ranking, with the name of the data that the ranking is on."""

    data: str
    table: Table
    row: Row


def tables_of_method(page: MethodPage) -> list[Table]:
    """Return a table for each series, with a method's overall rank and its row on each dataset."""
    tables = []
    for suite, appearances in page.by_suite.items():
        quotes = [
            _Quote(_OVERALL, suite.summary, row)
            for ranked_in, entry in page.overall_entries
            if ranked_in is suite and suite.summary
            for row in _rows_of(entry.method, suite.summary)
        ]
        for dataset_page, method in appearances:
            quotes += _quotes_from(dataset_page, method)
        tables.append(_excerpt(f"{page.record.name} on each dataset", suite, quotes))
    return [table for table in tables if table.rows]


def tables_of_winners(suites: Sequence[SuitePage]) -> list[Table]:
    """Return a table for each of these series, with the row of each dataset's highest score."""
    tables = []
    for suite in suites:
        quotes = []
        for page in suite.datasets:
            if page.dataset.leaders:
                quotes += _quotes_from(page, page.dataset.leaders[0])
        tables.append(_excerpt("The highest score on each dataset", suite, quotes))
    return [table for table in tables if table.rows]


def _rows_of(method: MethodResults, table: Table) -> list[Row]:
    """Return the method's row in a table, or no row if the table leaves it out."""
    return [row for row in table.rows if row.method is method]


def _quotes_from(page: DatasetPage, method: MethodResults) -> list[_Quote]:
    """Return the method's row in a dataset's table, if it has one."""
    return [_Quote(page.name, page.table, row) for row in _rows_of(method, page.table)]


def _excerpt(heading: str, suite: SuitePage, quotes: Sequence[_Quote]) -> Table:
    """Return a table of the quoted rows' ranks and scores, with all that their tables warn of."""
    # Each ranking has columns of its own. Those of the same kind and metric become one.
    columns: dict[tuple[ColumnKind, str], Column] = {}
    for quote in reversed(quotes):  # A dataset's headings suit all rows, and "Mean score" does not.
        for column in quote.table.columns_of(*_QUOTED_KINDS):
            columns.setdefault((column.kind, column.metric), column)
    rows = []
    for data, table, row in quotes:
        values = {
            columns[column.kind, column.metric]: row.values.get(column, "")
            for column in table.columns_of(*_QUOTED_KINDS)
        }
        name = f"{row.names[0]} ({section_title(row.section)})" if row.section else row.names[0]
        rows.append(Row((data, name), values))

    sources = [replace(quote.table, rows=[quote.row]) for quote in quotes]
    methods = [method for source in sources for method in source.methods]
    datasets = dict.fromkeys(dataset for source in sources for dataset in source.datasets)
    caveats = [Note(NoteKind.CAVEAT, line) for line in remark_lines(sources)]
    for dataset in datasets:
        warnings = (note for note in dataset.notes if note.kind is NoteKind.CAVEAT)
        caveats += [note.about(dataset.newest.dataset_entry) for note in warnings]
    return Table(
        Caption(heading, _DESCRIPTION, settings=settings_text(suite.series, methods)),
        list(columns.values()),
        rows,
        name_headings=("Dataset", "Method"),
        caveats=caveats,
        legend=list(dict.fromkeys(note for source in sources for note in source.legend)),
    )
