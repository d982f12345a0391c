"""Tables as one data frame, which prints as a short table and shows a figure in a notebook.

The names of the frame's columns are documented, so they keep the word "place" for a rank.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import pandas as pd

from erasebench.ranking.estimates import NOT_RUN
from erasebench.ranking.finders import Observation
from erasebench.ranking.standings import MethodResults, Standing
from erasebench.render import terminal
from erasebench.render.builders.common import Display
from erasebench.render.builders.dataset import dataset_table
from erasebench.render.fields import field_of
from erasebench.render.figures.files import figures_of
from erasebench.render.filters import without_last_rows
from erasebench.render.table import ColumnKind, Rank, Row, Table, TableKind
from erasebench.render.verdicts import verdict_fields
from erasebench.results.notes import Note, NoteKind, note_lines

# The types of the columns that may have missing values. pandas would otherwise turn such a column
# of whole numbers into floats, and one without any value into objects.
_TYPES = {
    "place": "Int64",
    "worst_place": "Int64",
    "budget_place": "Int64",
    "budget_worst_place": "Int64",
    "proven": "boolean",
    "labels": "Int64",
    "score": "float64",
}
# In any other table, each row only repeats results that other rows hold.
_KINDS_IN_FRAME = (TableKind.DATASET, TableKind.SUMMARY, TableKind.PAPER)
_PRINTED_WIDTH = 100
_PREVIEW_TABLES = 3
_PREVIEW_ROWS = 15


@dataclass(frozen=True)
class Preview:
    """What a frame shows of itself: a few short tables, and one dataset's trade-off figure."""

    tables: Sequence[Table]
    #: The dataset's table to draw the figure of, if any has one.
    figure_table: Table | None = None


def preview_of(tables: Sequence[Table], display: Display) -> Preview:
    """Return a preview: the first few tables shortened, and their first ranked dataset to draw."""
    short_tables = []
    for table in tables[:_PREVIEW_TABLES]:
        excess = len(table.rows) - _PREVIEW_ROWS
        short_tables.append(without_last_rows(table, excess, "The frame has all."))
    if len(tables) > _PREVIEW_TABLES:
        more = Note(
            NoteKind.RANKING, f"Further tables in the frame: {len(tables) - _PREVIEW_TABLES}."
        )
        short_tables[-1] = replace(short_tables[-1], notes=[*short_tables[-1].notes, more])
    for table in short_tables:
        for dataset in table.datasets:
            if dataset.has_ranks:
                return Preview(short_tables, figure_table=dataset_table(dataset, display))
    return Preview(short_tables)


class ResultFrame(pd.DataFrame):
    """A data frame of results that prints as a short ranking, with any recommendation below it.

    Every frame that is derived from it is a plain DataFrame. Once it has been changed in place, it
    prints as a plain one too, since the ranking would no longer be true of it.
    """

    _preview: Preview | None = None
    #: A copy of the frame as it was built, which shows whether it has been changed since.
    _as_built: pd.DataFrame | None = None

    def __repr__(self) -> str:
        preview = self._current_preview()
        if preview is None:
            return super().__repr__()
        tables = terminal.render(preview.tables, width=_PRINTED_WIDTH)
        closing = terminal.paragraphs(self._closing_lines(), _PRINTED_WIDTH)
        return f"{tables}\n{closing}"

    def _repr_html_(self) -> str | None:
        """Return the short tables as HTML for a notebook, with the figure if there is one."""
        from erasebench.render.html import svg_address, template

        preview = self._current_preview()
        if preview is None:
            return pd.DataFrame(self)._repr_html_()  # type: ignore[operator, no-any-return]
        figures = figures_of([preview.figure_table])[0] if preview.figure_table else None
        return template("notebook.html").render(
            tables=preview.tables,
            figure=svg_address(figures.svg()) if figures else "",
            closing_lines=self._closing_lines(),
        )

    def _current_preview(self) -> Preview | None:
        """Return the preview, unless it has no tables or the frame has since been changed."""
        if self._preview and self._preview.tables and self.equals(self._as_built):  # type: ignore[arg-type]
            return self._preview
        return None

    def _closing_lines(self) -> list[str]:
        """Return the lines of any recommendation, and a line on how to see the whole frame."""
        n_rows, n_columns = self.shape
        whole = f"[A data frame of {n_rows:,} rows x {n_columns} columns. .head() shows the first.]"
        return [*self.attrs.get("recommendation", "").splitlines(), whole]


def as_frame(
    tables: Sequence[Table],
    observations: Sequence[Observation],
    preview: Preview,
) -> pd.DataFrame:
    """Return a row for each eraser in each table, best first, and then for each finder's value.

    The frame's `attrs` hold the tables' "notes". A caller may add a "recommendation" there, which
    the frame then prints below its ranking.
    """
    records: list[dict[str, object]] = []
    for table in tables:
        if table.kind in _KINDS_IN_FRAME:
            rows = table.with_winners_first().rows
            records += [_record(table, row, row.method) for row in rows if row.method]
    records += [asdict(observation) for observation in observations]
    plain = pd.DataFrame(records)
    plain = plain.astype({name: dtype for name, dtype in _TYPES.items() if name in plain})

    frame = ResultFrame(plain.copy())
    # pandas would warn of a new attribute, or take it for a column.
    object.__setattr__(frame, "_preview", preview)
    object.__setattr__(frame, "_as_built", plain)
    with_erasers = (table for table in tables if table.methods)
    frame.attrs["notes"] = [line for table in with_erasers for line in note_lines(table.notes)]
    return frame


def text_frame(table: Table) -> pd.DataFrame:
    """Return a table's texts under its headings as a plain frame, with its "notes" in `attrs`."""
    lines = [
        [*row.names, *(field_of(row, column).text for column in table.columns)]
        for row in table.rows
    ]
    headings = [*table.name_headings, *(column.heading for column in table.columns)]
    frame = pd.DataFrame(lines, columns=headings)
    frame.attrs["notes"] = note_lines(table.notes)
    return frame


def _record(table: Table, row: Row, method: MethodResults) -> dict[str, object]:
    """Return the frame's row for one eraser in one table."""
    standing = row.standing or Standing(NOT_RUN)
    best, worst = standing.ranks or (None, None)
    record: dict[str, object] = {
        "dataset": table.caption.subject,
        "eraser": method.label,
        "place": best,
        "worst_place": worst,
        "score": standing.score.mean,
    }
    verdict_columns = table.columns_of(ColumnKind.VERDICT)
    columns = [column for column in table.columns if column.key and column not in verdict_columns]
    for column in columns:
        record[column.key] = (row.estimate(column) or NOT_RUN).mean
        value = row.values.get(column)
        if isinstance(value, Rank):
            record |= _further_rank_fields(column.key, value)
    if table.kind is TableKind.PAPER:
        for column in columns:
            record[f"{column.key} (the paper's)"] = row.paper_values.get(column)
    record |= verdict_fields(table, row)
    result = table.datasets[0].newest
    if result.ranking and result.ranking.rule.control_competes:
        record["does_harm"] = standing.does_harm
    if row.budget_standing:
        best, worst = row.budget_standing.ranks or (None, None)
        record |= {"budget_place": best, "budget_worst_place": worst}
        record["proven"] = row.budget_standing.is_proven
    elif table.datasets[0].budget is not None:
        record["proven"] = standing.is_proven
    reasons = dict.fromkeys(score.reason for score in method.all_scores if score.reason)
    return record | {
        "section": method.section.value,
        "tuned": bool(method.record.tuning),
        "seeds": len(method.scores),
        "status": table.status_of(row),
        "reason": " ".join(reasons),
        "protocol": result.protocol,
        "modality": table.modality,
    }


def _further_rank_fields(key: str, rank: Rank) -> dict[str, object]:
    """Return a rank on one kind of data, with the mean there and the margin of its interval."""
    merit = rank.merit or NOT_RUN
    best, worst = rank.ranks or (None, None)
    return {
        key: merit.mean,
        f"{key} margin": merit.margin,
        f"{key} place": best,
        f"{key} worst_place": worst,
    }
