"""A study's table and figure, from its stored measurements."""

from functools import partial
from pathlib import Path

import pandas as pd

from erasebench.contracts.study import Study
from erasebench.errors import InputError, Unavailable, needs_extra
from erasebench.files import replacing, write_atomically
from erasebench.log import warn
from erasebench.render import markdown
from erasebench.render.table import Caption, Table, text_table
from erasebench.results.measurements import Measurements
from erasebench.results.notes import Note, NoteKind
from erasebench.text.entries import Entry


def study_table(study: Study, summary: str, measurements: Measurements) -> Table:
    """Return the table that the study makes of its measurements, with `summary` in its title."""
    measured = pd.DataFrame(measurements.records)
    frame = _with_names_as_column(study.table(measured))
    n_seeds = measured["seed"].nunique()
    description = f"Over {n_seeds} seeds. ±: the standard deviation."
    if n_seeds == 1:
        description = "One seed."
    caption = Caption(
        heading=f"{Entry(measurements.study, measurements.parameters).label}: {summary}",
        description=description,
    )
    texts = [study.notes] if isinstance(study.notes, str) else list(study.notes)
    texts += frame.attrs.get("notes", ())
    return text_table(
        caption,
        headings=[str(heading) for heading in frame.columns],
        lines=frame.astype(str).to_numpy().tolist(),
        notes=[Note(NoteKind.DATA, text) for text in texts],
    )


def write_study(study: Study, table: Table, measurements: Measurements, stem: Path) -> None:
    """Write the table as Markdown, and the figure as SVG and PDF; or nothing, if drawing fails.

    `stem` is the files' path without an ending.
    """
    figures = _draw(study, pd.DataFrame(measurements.records))
    write_atomically(Path(f"{stem}.md"), markdown.render([table]))
    for file_format, content in figures.items():
        with replacing(Path(f"{stem}.{file_format}")) as stream:
            stream.write(content)


def _draw(study: Study, measured: pd.DataFrame) -> dict[str, bytes]:
    """Return the study's figure by file format. Without matplotlib, warn and return none."""
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.canvas import render_figure
    except Unavailable as error:
        warn(str(error))
        return {}
    draw = partial(study.draw, measured)
    return {file_format: render_figure(draw, file_format) for file_format in ("svg", "pdf")}


def _with_names_as_column(table: object) -> pd.DataFrame:
    """Return what a study's `table` gave as a frame whose first column names the rows.

    A named index, as `groupby` leaves one, becomes that column.
    """
    if isinstance(table, pd.Series | pd.DataFrame) and any(table.index.names):
        table = table.reset_index()
    if not isinstance(table, pd.DataFrame) or table.shape[1] < 2:
        raise InputError(
            "A study's `table` must return a pandas frame with at least two columns, of which the "
            "first names the rows."
        )
    return table
