"""Turn a plot into a picture of a given size."""

from dataclasses import dataclass
from typing import NamedTuple

from erasebench.render.figures.labels import Place, Surroundings, place_labels
from erasebench.render.figures.lettering import LINE_HEIGHT, text_width, wrapped
from erasebench.render.figures.picture import (
    INK,
    Band,
    Box,
    Lines,
    Pen,
    Picture,
    Position,
    text_lines,
)
from erasebench.render.figures.plot import Plot


class Size(NamedTuple):
    """The room for a picture, in pixels."""

    width: int
    #: The height between the axes. Their titles and ticks come on top of it.
    frame_height: int
    #: The higher, the more labels there are, and the further from their markers.
    highest_label_cost: int


#: For a phone, which shows it as large as it was drawn.
NARROW = Size(296, 290, highest_label_cost=20)
WIDE = Size(560, 380, highest_label_cost=40)
#: For a file, in which nobody may be able to point at a marker.
PRINTED = Size(700, 460, highest_label_cost=55)
PANEL = Size(230, 170, highest_label_cost=20)


# The room between the frame and the ends of an axis, for the markers and labels that lie there.
_INSET = 14
_ROOM_ABOVE = 26
# The room between a tick's text and its neighbours.
_GAP = 5
# Some letters reach a little beyond their place, and the picture's edge would cut them.
_EDGE = 2
_GRID = Pen("#e9ecef")


@dataclass(frozen=True)
class _Frame:
    """The rectangle between a plot's axes."""

    plot: Plot
    box: Box

    def x(self, value: float) -> float:
        """Return where a value of the horizontal axis lies."""
        length = self.box.right - self.box.left - 2 * _INSET
        return round(self.box.left + _INSET + length * self.plot.across.share(value), 1)

    def y(self, value: float) -> float:
        """Return where a value of the vertical axis lies."""
        length = self.box.bottom - self.box.top - _INSET - _ROOM_ABOVE
        return round(self.box.bottom - _INSET - length * self.plot.up.share(value), 1)

    def at(self, position: Position) -> Position:
        """Return where a pair of values lies."""
        return self.x(position[0]), self.y(position[1])


def lay_out(plot: Plot, size: Size) -> Picture:
    """Return the picture of a plot, without its key."""
    above = [
        line for text in (plot.heading, plot.up.title) for line in wrapped(text, size.width - _EDGE)
    ]
    top = LINE_HEIGHT * len(above) + 2 * _GAP
    left = round(max(map(text_width, plot.up.ticks.values()))) + _GAP + _EDGE
    frame = _Frame(plot, Box(left, top, size.width - 1, top + size.frame_height))
    below = wrapped(plot.across.title, size.width - left)
    below_top = frame.box.bottom + LINE_HEIGHT + 2 * _GAP

    picture = Picture(size.width, below_top + LINE_HEIGHT * len(below) + _GAP)
    picture.texts += text_lines(above, _EDGE, _EDGE)
    picture.texts += text_lines(below, (left + size.width) / 2, below_top, "middle")
    _add_axes(picture, frame)
    if plot.budget is not None:
        box = frame.box._replace(right=frame.x(plot.budget))
        picture.bands.append(Band(box, zero=frame.x(0), one=frame.x(1)))

    bold_paths = []
    for trace in plot.traces:
        paths = [[frame.at(position) for position in path] for path in trace.paths]
        if paths:
            picture.lines.append(Lines(trace.pen, paths))
        if not trace.is_faint:
            bold_paths += paths
    markers = [point.marker_at(frame.at(point.position)) for point in plot.points]
    # What is drawn later lies on top: filled markers on hollow ones, and the first on the rest.
    picture.markers = sorted(markers, key=lambda marker: marker.is_hollow)
    picture.markers.reverse()

    labels = [
        (point.label, marker)
        for point, marker in zip(plot.points, markers, strict=True)
        if point.label
    ]
    surroundings = Surroundings(frame.box, markers, bold_paths)
    for place in place_labels(labels, surroundings, size.highest_label_cost):
        _add_label(picture, place)
    return picture


def _add_axes(picture: Picture, frame: _Frame) -> None:
    """Draw both axes with their ticks and a grid. A tick that would touch the next has no text."""
    left, top, right, bottom = frame.box
    grid = []
    for value, text in frame.plot.up.ticks.items():
        y = frame.y(value)
        grid.append([(left, y), (right, y)])
        picture.texts += text_lines([text], left - _GAP, y - LINE_HEIGHT / 2, "end")
    free_until = picture.width
    for value, text in reversed(list(frame.plot.across.ticks.items())):
        x = frame.x(value)
        grid.append([(x, top), (x, bottom)])
        half = text_width(text) / 2
        middle = min(x, picture.width - half)
        if middle + half <= free_until:
            picture.texts += text_lines([text], middle, bottom + _GAP, "middle")
            free_until = middle - half - _GAP
    picture.lines.append(Lines(_GRID, grid))
    picture.lines.append(Lines(Pen(INK), [[(left, top), (left, bottom), (right, bottom)]]))


def _add_label(picture: Picture, place: Place) -> None:
    """Write a label, and draw its leader in its marker's colour."""
    pen = Pen(place.marker.look.colour, width=0.8)
    picture.lines.append(Lines(pen, [place.leader], are_leaders=True))
    top = place.box.top + 1
    picture.texts += text_lines(place.lines, place.x, top, place.anchor, is_label=True)


#: What `templates/plots.html` needs among a page's variables.
PLOT_VARIABLES = {"lay_out": lay_out, "sizes": {"narrow": NARROW, "wide": WIDE, "panel": PANEL}}
