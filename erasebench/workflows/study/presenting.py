"""A study's table and figure, from its measurements."""

from functools import partial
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


def sheet_of(study: Study, summary: str, measurements: Measurements) -> Sheet:
    measured = pd.DataFrame(measurements.records)
    table, seeds = _columns(study.table(measured)), measured["seed"].nunique()
    notes = [study.notes] if isinstance(study.notes, str) else study.notes
    return Sheet(
        f"{Entry(measurements.study, measurements.parameters).label}: {summary}",
        "One seed." if seeds == 1 else f"Over {seeds} seeds. ±: the standard deviation.",
        [*map(str, table.columns)],
        table.astype(str).to_numpy().tolist(),
        notes=[*notes, *table.attrs.get("notes", ())],
    )


def write_study(study: Study, sheet: Sheet, measurements: Measurements, stem: Path) -> None:
    """Write the table as Markdown, and the figure as SVG and PDF; or nothing, if drawing fails."""
    figures = _figures(study, pd.DataFrame(measurements.records))
    write_atomically(Path(f"{stem}.md"), markdown.render([], [sheet]))
    for form, content in figures.items():
        with replacing(Path(f"{stem}.{form}")) as stream:
            stream.write(content)


def _figures(study: Study, measured: pd.DataFrame) -> dict[str, bytes]:
    try:
        with needs_extra("plots", "Figures need"):
            from erasebench.render.figures.canvas import rendered
    except Unavailable as error:
        warn(str(error))
        return {}
    draw = partial(study.draw, measured)
    return {form: rendered(draw, form) for form in ("svg", "pdf")}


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
