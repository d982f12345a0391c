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

# How far from its marker's centre a label is tried, in pixels.
_DISTANCES = (12, 18, 26, 36, 48, 62, 80, 100)
# The directions, as steps right and down. A label beside its marker is the easiest to read, so the
# flat ones come first. None is upright, since such a leader would look like an interval.
_DIRECTIONS = [
    (side * round(math.cos(math.radians(slope)), 3), round(math.sin(math.radians(slope)), 3))
    for slope in sorted(range(-75, 76, 15), key=abs)
    for side in (1, -1)
]
# A place costs its distance, and this much for each marker on its leader, for each line beneath it,
# and for each other marker that is so near to it that the label could be taken for that one's.
_COST_OF_A_MARKER = 80
_COST_OF_A_LINE = 30
_COST_OF_A_NEIGHBOUR = 35
_NEIGHBOURHOOD = 17
# So many of the first labels are placed at any cost, in at most so many attempts.
_ESSENTIAL_LABELS = 5
_ATTEMPTS = 8
# The other labels stop once this share of the frame is covered.
_MOST_COVERED = 0.12
# Markers whose centres are closer than this overlap, so that no leader can tell them apart.
_OVERLAP = 6
# Labels that are closer than this would read as one.
_GAP = 3
# The free room around a label's letters.
_PADDING = 2
_WIDEST_LABEL = 190


class Surroundings(NamedTuple):
    """What a picture holds before it has labels."""

    #: Labels stay within it.
    frame: Box
    #: The most important come first.
    markers: Sequence[Marker]
    #: Labels stay off these lines where they can.
    paths: Sequence[Sequence[Position]]


class Place(NamedTuple):
    """Where a label stands."""

    marker: Marker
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


def place_labels(
    labels: Sequence[tuple[str, Marker]], surroundings: Surroundings, highest_cost: float
) -> list[Place]:
    """Return the places of some markers' labels, of which the most important come first.

    Only the first few may cost more than `highest_cost`. The others would clutter the picture.
    """
    labeller = _with_essential(_joined(labels[:_ESSENTIAL_LABELS]), surroundings)
    for label, marker in labels[_ESSENTIAL_LABELS:]:
        covered = math.fsum(place.box.area for place in labeller.places)
        if covered > _MOST_COVERED * surroundings.frame.area:
            break
        more_important = surroundings.markers[: surroundings.markers.index(marker)]
        if not any(_overlap(marker, other) for other in more_important):
            labeller.place(label, marker, highest_cost)
    return labeller.places


def _with_essential(
    labels: Sequence[tuple[str, Marker]], surroundings: Surroundings
) -> "_Labeller":
    """Return a labeller that has placed as many of these labels as it can, at any cost."""
    attempts = []
    order = list(labels)
    for _ in range(_ATTEMPTS):
        labeller = _Labeller(surroundings)
        left_out = [label for label in order if not labeller.place(*label, math.inf)]
        if not left_out:
            return labeller
        attempts.append(([label in left_out for label in labels], labeller))
        # Earlier labels have walled these markers in, so they choose first next time.
        order = left_out + [label for label in order if label not in left_out]
    # The best attempt has the most important label, and then the next, and so on.
    _, best = min(attempts, key=lambda attempt: attempt[0])
    return best


def _joined(labels: Sequence[tuple[str, Marker]]) -> list[tuple[str, Marker]]:
    """Return the labels, of which those of overlapping markers are joined, one below another."""
    names_by_marker: dict[Marker, list[str]] = {}
    for label, marker in labels:
        on_top = next((other for other in names_by_marker if _overlap(marker, other)), marker)
        names_by_marker.setdefault(on_top, []).append(label)
    return [(";\n".join(names), marker) for marker, names in names_by_marker.items()]


def _overlap(first: Marker, second: Marker) -> bool:
    """Return whether one marker covers much of the other."""
    return math.dist(first.centre, second.centre) < _OVERLAP


class _Labeller:
    """Places one label after another, each at the cheapest place that the earlier ones left."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._frame = surroundings.frame
        self._markers = surroundings.markers
        self._marker_boxes = [marker.box for marker in self._markers]
        self._segments = [segment for path in surroundings.paths for segment in pairwise(path)]
        self.places: list[Place] = []

    def place(self, label: str, marker: Marker, highest_cost: float) -> bool:
        """Reserve a place for a marker's label, and return whether there was one."""
        # A marker that overlaps this one lies on every leader, and so cannot be avoided.
        others = [other for other in self._markers if not _overlap(marker, other)]
        bodies = [Box.around(other.centre, other.radius) for other in others]
        neighbourhoods = [Box.around(other.centre, _NEIGHBOURHOOD) for other in others]
        best = None
        cost_to_beat = highest_cost
        for distance, place in self._candidates(label, marker):
            if distance >= cost_to_beat:
                break
            if not self._is_free(place):
                continue
            cost = (
                distance
                + _COST_OF_A_MARKER * sum(_cuts(place.leader, body) for body in bodies)
                + _COST_OF_A_LINE * sum(_cuts(segment, place.box) for segment in self._segments)
                + _COST_OF_A_NEIGHBOUR * sum(map(place.box.overlaps, neighbourhoods))
            )
            if cost < cost_to_beat:
                best = place
                cost_to_beat = cost
        if best is None:
            return False
        self.places.append(best)
        return True

    def _candidates(self, label: str, marker: Marker) -> Iterator[tuple[float, Place]]:
        """Yield the places around a marker with their distances, nearest first."""
        x, y = marker.centre
        widest = min(_WIDEST_LABEL, 0.65 * (self._frame.right - self._frame.left))
        lines = [line for name in label.splitlines() for line in wrapped(name, widest)]
        width = max(map(text_width, lines), default=0) + 2 * _PADDING
        height = LINE_HEIGHT * len(lines) + _PADDING
        for distance in _DISTANCES:
            for right, down in _DIRECTIONS:
                end = (x + distance * right, y + distance * down)
                for anchor, left, top in _corners_at(end, right, down, width, height):
                    box = Box(left, top, left + width, top + height)
                    yield distance, Place(marker, lines, box, anchor, (marker.centre, end))

    def _is_free(self, place: Place) -> bool:
        """Return whether a label there, and its leader, would keep clear of all that they must."""
        if not self._frame.contains(place.box):
            return False
        if any(place.box.overlaps(box) for box in self._marker_boxes):
            return False
        with_gap = place.box.grown(_GAP)
        return not any(
            with_gap.overlaps(other.box)
            or _cuts(place.leader, other.box)
            or _cuts(other.leader, place.box)
            or _cross(place.leader, other.leader)
            for other in self.places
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
