"""Put plots on one sheet with a title and a key, so that a file of it can be read by itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from erasebench.render.figures.layout import PANEL, PRINTED, lay_out
from erasebench.render.figures.lettering import LINE_HEIGHT, text_width, wrapped
from erasebench.render.figures.picture import Band, Box, Lines, Marker, Picture, text_lines
from erasebench.render.figures.plot import Plot

# In pixels.
_MARGIN = 8
_GAP = 4
_WIDTH_OF_A_LINE = 24
_WIDTH_OF_A_MARKER = 14


def plot_sheet(title: str, plot: Plot) -> Picture:
    """Return a sheet with one large plot."""
    sheet = _titled(title)
    _add_row(sheet, [lay_out(plot, PRINTED)])
    _add_row(sheet, _signs(plot))
    for family, markers in plot.erasers_by_family.items():
        _add_row(sheet, [_entry(f"{family}:", sign_width=0), *map(_marker_entry, markers)])
    sheet.height += _MARGIN
    return sheet


def panel_sheet(title: str, panels: Sequence[Plot]) -> Picture:
    """Return a sheet with many small plots, whose lines mean the same in each."""
    sheet = _titled(title)
    _add_row(sheet, [lay_out(panel, PANEL) for panel in panels])
    _add_row(sheet, _signs(panels[0]))
    sheet.height += _MARGIN
    return sheet


def _titled(title: str) -> Picture:
    """Return a sheet that holds only its title."""
    lines = wrapped(title, PRINTED.width)
    height = 2 * _MARGIN + LINE_HEIGHT * len(lines)
    return Picture(PRINTED.width + 2 * _MARGIN, height, texts=text_lines(lines, _MARGIN, _MARGIN))


def _add_row(sheet: Picture, pictures: Iterable[Picture]) -> None:
    """Add pictures side by side at the foot of the sheet, and go on below where they do not fit."""
    left: float = _MARGIN
    top = sheet.height + _GAP
    for picture in pictures:
        if left > _MARGIN and left + picture.width > sheet.width - _MARGIN:
            left = _MARGIN
            top = sheet.height + _GAP
        sheet.paste(picture, left, top)
        left += picture.width + _GAP


def _signs(plot: Plot) -> list[Picture]:
    """Return the key's entries for all that is no eraser."""
    entries = []
    for meaning, pen in plot.pens_by_meaning.items():
        entry = _entry(meaning, _WIDTH_OF_A_LINE)
        middle = LINE_HEIGHT / 2
        entry.lines.append(Lines(pen, [[(0, middle), (_WIDTH_OF_A_LINE - _GAP, middle)]]))
        entries.append(entry)
    if plot.budget is not None:
        entry = _entry(f"leakage of at most {plot.budget:g}", _WIDTH_OF_A_LINE)
        entry.bands.append(Band(Box(0, 0, _WIDTH_OF_A_LINE - _GAP, LINE_HEIGHT), zero=0, one=0))
        entries.append(entry)
    if plot.hollow_sign:
        entries.append(_marker_entry(plot.hollow_sign))
    return entries


def _marker_entry(marker: Marker) -> Picture:
    """Return a marker with its name."""
    entry = _entry(marker.key_name, _WIDTH_OF_A_MARKER + 2)
    entry.markers.append(replace(marker, centre=(_WIDTH_OF_A_MARKER / 2, LINE_HEIGHT / 2)))
    return entry


def _entry(text: str, sign_width: float) -> Picture:
    """Return a text of the key, with room for a sign before it and for a gap after it."""
    lines = wrapped(text, PRINTED.width - sign_width)
    width = sign_width + max(map(text_width, lines), default=0) + _GAP
    return Picture(width, LINE_HEIGHT * len(lines), texts=text_lines(lines, sign_width, top=0))
