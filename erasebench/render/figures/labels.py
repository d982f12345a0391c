"""Find a place for each label of a picture, where it can be read and tells which marker it names.

A *leader* is the line from a marker to its label. A label never touches a marker, another label or
a leader, and no two leaders cross. A label that has no such place is left out.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from erasebench.render.figures.lettering import LINE_HEIGHT, text_width, wrapped
from erasebench.render.figures.picture import Anchor, Box, Marker, Position

Segment = tuple[Position, Position]

# How far from its marker's centre a label is tried, in pixels, and in how many directions.
_DISTANCES = (10, 16, 24, 34, 46, 60, 78, 100, 130)
_DIRECTIONS = 24
# A place costs its distance, and this much for each marker on its leader and each line beneath it.
_COST_OF_A_MARKER = 45
_COST_OF_A_LINE = 40
# So many of the first labels are placed at any cost. The others would only clutter the picture.
_ESSENTIAL_LABELS = 5
_HIGHEST_COST = 62
# The free room around a label's letters.
_PADDING = 2
_WIDEST_LABEL = 190


class Place(NamedTuple):
    """Where a label stands."""

    lines: Sequence[str]
    box: Box
    anchor: Anchor
    leader: Segment

    @property
    def x(self) -> float:
        """Where the anchor of each of its lines lies."""
        if self.anchor == "start":
            return self.box.left + _PADDING
        if self.anchor == "end":
            return self.box.right - _PADDING
        return (self.box.left + self.box.right) / 2


class Labeller:
    """Places one label after another, each at the cheapest place that the earlier ones left."""

    def __init__(
        self, frame: Box, markers: Sequence[Marker], paths: Sequence[Sequence[Position]]
    ) -> None:
        """Labels stay within the `frame`, and off the `paths` where they can."""
        self._frame = frame
        self._markers = markers
        self._marker_boxes = [marker.box for marker in markers]
        self._segments = [segment for path in paths for segment in pairwise(path)]
        self._places: list[Place] = []

    def place(self, label: str, marker: Marker) -> Place | None:
        """Reserve and return a place for a marker's label, or return None if there is none."""
        # A marker that overlaps this one lies on every leader, and so cannot be avoided.
        others = [
            Box.around(other.centre, other.radius)
            for other in self._markers
            if math.dist(other.centre, marker.centre) > 1.5 * other.radius
        ]
        best = None
        cost_to_beat = math.inf if len(self._places) < _ESSENTIAL_LABELS else _HIGHEST_COST
        for distance, place in self._candidates(label, marker.centre):
            if distance >= cost_to_beat:
                break
            if not self._is_free(place):
                continue
            markers_crossed = sum(_cuts(place.leader, box) for box in others)
            lines_covered = sum(_cuts(segment, place.box) for segment in self._segments)
            cost = distance + _COST_OF_A_MARKER * markers_crossed + _COST_OF_A_LINE * lines_covered
            if cost < cost_to_beat:
                best = place
                cost_to_beat = cost
        if best:
            self._places.append(best)
        return best

    def _candidates(self, label: str, centre: Position) -> Iterator[tuple[float, Place]]:
        """Yield the places around a marker with their distances, nearest first."""
        widest = min(_WIDEST_LABEL, 0.65 * (self._frame.right - self._frame.left))
        lines = wrapped(label, widest)
        width = max(map(text_width, lines), default=0) + 2 * _PADDING
        height = LINE_HEIGHT * len(lines) + _PADDING
        angles = [2 * math.pi * index / _DIRECTIONS for index in range(_DIRECTIONS)]
        # A label beside its marker is the easiest to read, so those directions come first.
        directions = [(round(math.cos(angle), 3), round(math.sin(angle), 3)) for angle in angles]
        directions.sort(key=lambda direction: abs(direction[1]))
        for distance in _DISTANCES:
            for right, down in directions:
                end = (centre[0] + distance * right, centre[1] + distance * down)
                for anchor, left, top in _corners_at(end, right, down, width, height):
                    box = Box(left, top, left + width, top + height)
                    yield distance, Place(lines, box, anchor, (centre, end))

    def _is_free(self, place: Place) -> bool:
        """Return whether a label there, and its leader, would keep clear of all that they must."""
        if not self._frame.contains(place.box):
            return False
        if any(place.box.overlaps(box) for box in self._marker_boxes):
            return False
        return not any(
            place.box.overlaps(other.box)
            or _cuts(place.leader, other.box)
            or _cuts(other.leader, place.box)
            or _cross(place.leader, other.leader)
            for other in self._places
        )


def _corners_at(
    end: Position, right: float, down: float, width: float, height: float
) -> Iterator[tuple[Anchor, float, float]]:
    """Yield the anchor and the top left corner of each way to put a label at a leader's end.

    `right` and `down` give the leader's direction, in which the label runs on.
    """
    x, y = end
    is_steep = abs(right) < 0.6
    if not is_steep:
        top = y - height / 2
        yield ("start", x, top) if right > 0 else ("end", x - width, top)
        return
    top = y if down > 0 else y - height
    yield "middle", x - width / 2, top
    # Near the frame, only a label that overhangs the leader's end to one side fits.
    overhang = min(8, width / 2)
    yield "start", x - overhang, top
    yield "end", x + overhang - width, top


def _cuts(segment: Segment, box: Box) -> bool:
    """Return whether any part of a segment lies within a box."""
    (x1, y1), (x2, y2) = segment
    if not box.overlaps(Box(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))):
        return False
    sides = [_side(segment, (x, y)) for x in (box.left, box.right) for y in (box.top, box.bottom)]
    return min(sides) <= 0 <= max(sides)


def _cross(first: Segment, second: Segment) -> bool:
    """Return whether each segment has its ends on different sides of the other."""
    return (
        _side(first, second[0]) * _side(first, second[1]) < 0
        and _side(second, first[0]) * _side(second, first[1]) < 0
    )


def _side(segment: Segment, position: Position) -> float:
    """Return a number whose sign tells on which side of a segment's line a position lies."""
    (x1, y1), (x2, y2) = segment
    x, y = position
    return (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)
