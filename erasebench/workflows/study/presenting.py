"""A study's table and figure, from its measurements."""

from pathlib import Path

import pandas as pd

from erasebench.contracts.study import Study
from erasebench.errors import InputError, Unavailable, needs_extra
from erasebench.files import replacing, write_atomically
from erasebench.log import warn
from erasebench.render import markdown
from erasebench.render.sheet import Sheet
from erasebench.results.measurements import Measurements
from erasebench.text.entries import Entry


def present(study: Study, summary: str, measurements: Measurements, stem: Path) -> Sheet:
    """Write the table as Markdown, and the figure as SVG and PDF."""
    measured = pd.DataFrame(measurements.records)
    table, seeds = _columns(study.table(measured)), measured["seed"].nunique()
    notes = [study.notes] if isinstance(study.notes, str) else study.notes
    sheet = Sheet(
        f"{Entry(measurements.study, measurements.parameters).label}: {summary}",
        "One seed." if seeds == 1 else f"Over {seeds} seeds. ±: the standard deviation.",
        [*map(str, table.columns)],
        table.astype(str).to_numpy().tolist(),
        notes=[*notes, *table.attrs.get("notes", ())],
    )
    write_atomically(Path(f"{stem}.md"), markdown.render([], [sheet]))
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.canvas import rendered
    except Unavailable as error:
        warn(str(error))
        return sheet
    for form in ("svg", "pdf"):
        content = rendered(lambda figure: study.draw(measured, figure), form)
        with replacing(Path(f"{stem}.{form}")) as stream:
            stream.write(content)
    return sheet


def _columns(table: object) -> pd.DataFrame:
    """A named index, as `groupby` leaves one, names the rows."""
    if isinstance(table, pd.Series | pd.DataFrame) and any(table.index.names):
        table = table.reset_index()
    if not isinstance(table, pd.DataFrame) or table.shape[1] < 2:
        raise InputError(
            "A study's `table` must return a pandas frame with at least two columns, of which the "
            "first names the rows."
        )
    return table
