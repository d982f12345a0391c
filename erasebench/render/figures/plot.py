"""What a figure shows, in the data's own units and before it has a size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import MethodResults, Section
from erasebench.render.fields import one_line
from erasebench.render.figures.axes import Axis
from erasebench.render.figures.looks import CIRCLE, GREY, Look
from erasebench.render.figures.picture import RADIUS, Marker, Pen, Position

_RADIUS_ON_A_CURVE = 2.8
_HOLLOW_SIGN = Marker(
    (0, 0), Look(GREY, CIRCLE), is_hollow=True, key_name="hollow: gets extra labels, ranked apart"
)


@dataclass(frozen=True)
class Point:
    """One method's place in a plot."""

    method: MethodResults
    look: Look
    position: Position
    #: What a reader who points at it is told.
    description: str
    #: What is written beside it if there is room. Empty for a point that gets no label.
    label: str = ""

    @property
    def sign(self) -> Marker:
        """Its marker as the key shows it."""
        return key_marker(self.method, self.look)

    def marker_at(self, centre: Position) -> Marker:
        """Return its marker at this place of a picture."""
        radius = _RADIUS_ON_A_CURVE if self.method.section is Section.CURVES else RADIUS
        description = one_line(self.description)
        return replace(self.sign, centre=centre, radius=radius, description=description)


@dataclass(frozen=True)
class Trace:
    """Some lines that mean the same, such as all the intervals."""

    pen: Pen
    paths: Sequence[Sequence[Position]]
    #: Its words in the key. Empty if it needs none.
    meaning: str = ""
    #: It is so light that a label on it can be read as well as anywhere.
    is_faint: bool = False


@dataclass(frozen=True)
class Plot:
    """Points and lines between two axes."""

    across: Axis
    up: Axis
    #: The most important come first. They are labelled first, and lie on top.
    points: Sequence[Point]
    traces: Sequence[Trace] = ()
    #: The horizontal axis is leakage, and is shaded up to this value.
    budget: float | None = None
    heading: str = ""

    @property
    def best_corner(self) -> str:
        """Where the best points lie, such as "top left"."""
        vertical = "top" if self.up.higher_is_better else "bottom"
        horizontal = "right" if self.across.higher_is_better else "left"
        return f"{vertical} {horizontal}"

    @property
    def erasers_by_family(self) -> dict[str, list[Marker]]:
        """A marker for each eraser of the plot, as the key lists them."""
        by_name = {point.sign.key_name: point for point in self.points}
        points = [by_name[name] for name in sorted(by_name)]
        by_family = group_by(points, lambda point: one_line(point.method.family))
        return {family: [point.sign for point in by_family[family]] for family in sorted(by_family)}

    @property
    def hollow_sign(self) -> Marker | None:
        """The key's entry that explains hollow markers, if there are any."""
        return _HOLLOW_SIGN if any(point.sign.is_hollow for point in self.points) else None

    @property
    def pens_by_meaning(self) -> dict[str, Pen]:
        """The lines that the key explains."""
        return {trace.meaning: trace.pen for trace in self.traces if trace.meaning and trace.paths}


def key_marker(method: MethodResults, look: Look) -> Marker:
    """Return a method's marker around the origin. It is hollow if the method is ranked apart.

    Its name is the eraser's without any settings, since all of those look alike.
    """
    record = method.record
    gets_extra_labels = record.needs_concept or record.needs_task
    settings = record.label.removeprefix(record.name)
    name = record.shown_as.removesuffix(settings) or record.name
    return Marker((0, 0), look, is_hollow=gets_extra_labels, key_name=one_line(name))
