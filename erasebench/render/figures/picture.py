"""A figure as lines, markers and texts at their final places, which any format can draw.

Positions are in pixels from the top left corner.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import ClassVar, Literal, NamedTuple

from erasebench.render.figures.lettering import FONT_SIZE, LINE_HEIGHT
from erasebench.render.figures.looks import Look

Position = tuple[float, float]
#: The part of a text that lies at its position.
Anchor = Literal["start", "middle", "end"]

INK = "#1b1f24"
BAND_COLOUR = "#ddf0e3"
RADIUS = 5.0


class Box(NamedTuple):
    """A rectangle."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, centre: Position, radius: float) -> "Box":
        """Return the square around a circle."""
        return cls(*centre, *centre).grown(radius)

    @property
    def area(self) -> float:
        """Its width times its height."""
        return (self.right - self.left) * (self.bottom - self.top)

    def grown(self, margin: float) -> "Box":
        """Return it with a margin on every side."""
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def overlaps(self, other: "Box") -> bool:
        """Return whether the two have an area in common."""
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )

    def contains(self, other: "Box") -> bool:
        """Return whether the other lies wholly within it."""
        return (
            self.left <= other.left
            and other.right <= self.right
            and self.top <= other.top
            and other.bottom <= self.bottom
        )


class Pen(NamedTuple):
    """How a line is drawn."""

    colour: str
    width: float = 1
    #: The lengths of a dash and of the gap after it. Empty for a solid line.
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Lines:
    """Some lines that are drawn with one pen. Each runs through two or more positions."""

    pen: Pen
    paths: Sequence[Sequence[Position]]
    #: Each line leads from a marker to its label.
    are_leaders: bool = False

    @property
    def svg_path(self) -> str:
        """The lines as the data of an SVG path."""
        return "".join("M" + " ".join(map(_pair_text, path)) for path in self.paths)


@dataclass(frozen=True)
class Marker:
    """The sign for one method at one place."""

    centre: Position
    look: Look
    radius: float = RADIUS
    is_hollow: bool = False
    #: What a reader who points at it is told.
    description: str = ""
    #: The name under which the figure's key lists it.
    key_name: str = ""

    @property
    def box(self) -> Box:
        """The room that it takes, with its furthest corners and its outline."""
        return Box.around(self.centre, 1.3 * self.radius + 0.5)

    @property
    def corners(self) -> list[Position]:
        """The corners of its outline."""
        x, y = self.centre
        return [
            (x + self.radius * right, y + self.radius * down) for right, down in self.look.shape
        ]

    @property
    def svg_path(self) -> str:
        """Its outline as the data of an SVG path. Steps between corners take the fewest digits."""
        corners = [(round(x, 1), round(y, 1)) for x, y in self.corners]
        steps = [(x - last_x, y - last_y) for (last_x, last_y), (x, y) in pairwise(corners)]
        return f"M{_pair_text(corners[0])}l{' '.join(map(_pair_text, steps))}z"


@dataclass(frozen=True)
class Text:
    """One line of text, whose position is on its baseline."""

    position: Position
    text: str
    anchor: Anchor = "start"
    #: It names a marker.
    is_label: bool = False


def text_lines(
    lines: Sequence[str], x: float, top: float, anchor: Anchor = "start", *, is_label: bool = False
) -> list[Text]:
    """Return the lines of a text, each below the last."""
    first_baseline = top + FONT_SIZE - 1
    return [
        Text((x, first_baseline + LINE_HEIGHT * index), line, anchor, is_label)
        for index, line in enumerate(lines)
    ]


class Band(NamedTuple):
    """The shaded area in which leakage is within a budget."""

    box: Box
    #: Where a leakage of 0 and of 1 lie, so that a page can shade another budget.
    zero: float
    one: float


@dataclass
class Picture:
    """All that is drawn. The fields are in the order of drawing, so nothing covers a text."""

    #: For templates, which cannot read this module's constants.
    font_size: ClassVar[int] = FONT_SIZE
    ink: ClassVar[str] = INK
    band_colour: ClassVar[str] = BAND_COLOUR

    width: float
    height: float
    bands: list[Band] = field(default_factory=list)
    lines: list[Lines] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def paste(self, other: "Picture", left: float, top: float) -> None:
        """Add another picture with its corner at this place, and grow downwards to hold it."""

        def moved(position: Position) -> Position:
            """Return where a position of the other picture comes to lie."""
            return position[0] + left, position[1] + top

        for box, zero, one in other.bands:
            moved_box = Box(*moved((box.left, box.top)), *moved((box.right, box.bottom)))
            self.bands.append(Band(moved_box, zero + left, one + left))
        for lines in other.lines:
            self.lines.append(
                replace(lines, paths=[list(map(moved, path)) for path in lines.paths])
            )
        self.markers += [replace(marker, centre=moved(marker.centre)) for marker in other.markers]
        self.texts += [replace(text, position=moved(text.position)) for text in other.texts]
        self.height = max(self.height, top + other.height)


def _pair_text(position: Position) -> str:
    """Return both coordinates to a tenth of a pixel."""
    return ",".join(f"{round(value, 1) + 0.0:g}" for value in position)  # -0.0 + 0.0 is 0.0.
