"""The marker of each eraser, whose colour tells the family and whose shape tells the eraser.

A *family* is a kind of method, such as the linear ones. A *control* is a point of reference, such
as the untouched vectors.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from erasebench.ranking.grouping import group_by
from erasebench.ranking.standings import MethodResults
from erasebench.results.digests import digest

#: The corners of a marker around its centre, for a radius of about 1. The y axis points down.
Shape = tuple[tuple[float, float], ...]
_Choice = TypeVar("_Choice")

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
# There are more families than those colours.
_FAMILY_COLOURS = (*COLOURS, "#6A3D9A", "#8C510A")


def _polygon(radii: Sequence[float], turn: float = 0) -> Shape:
    """Return corners at these distances and at equal angles, the first `turn` degrees from up."""
    corners = []
    for index, radius in enumerate(radii):
        angle = math.radians(turn + 360 * index / len(radii))
        corners.append((round(radius * math.sin(angle), 2), round(-radius * math.cos(angle), 2)))
    return tuple(corners)


CIRCLE = _polygon([0.95] * 12)
_SHAPES = (
    _polygon([1.2] * 4),  # A diamond.
    _polygon([1.3, 0.58] * 5),  # A star.
    CIRCLE,
    *(_polygon([1.2] * 3, turn) for turn in (0, 90, 180, 270)),  # Triangles.
    ((-1.1, -0.5), (1.1, -0.5), (1.1, 0.5), (-1.1, 0.5)),  # A lying bar.
    ((-0.5, -1.1), (0.5, -1.1), (0.5, 1.1), (-0.5, 1.1)),  # A standing bar.
    _polygon([1.15] * 4, turn=45),  # A square.
    ((-0.9, -0.9), (0.9, -0.9), (0.2, 0), (0.9, 0.9), (-0.9, 0.9), (-0.2, 0)),  # An hourglass.
    _polygon([1.15, 0.52, 1.15] * 4, turn=15),  # A plus.
    _polygon([1.15, 0.52, 1.15] * 4, turn=60),  # A cross.
)
# With these seeds, no two built-in families prefer the same colour, and no two built-in erasers of
# one family the same shape. Each thus looks the same whichever of the others are shown with it.
_COLOUR_SEED = 5260
_SHAPE_SEED = 57148


class Look(NamedTuple):
    """The colour and the shape of a marker."""

    colour: str
    shape: Shape


class Looks:
    """The looks of all methods whose figures are shown together, such as those of one site.

    A look follows from the names of the eraser and its family, so every setting of one eraser
    looks the same. No two erasers look alike while there are colours and shapes left.
    """

    def __init__(self, methods: Iterable[MethodResults]) -> None:
        # Results of several releases may disagree on an eraser's family. It still gets one look.
        family_by_eraser: dict[str, str] = {}
        for method in methods:
            family_by_eraser.setdefault(method.record.name, method.family)
        colours = _colours_of(family_by_eraser.values())

        self._by_eraser: dict[str, Look] = {}
        erasers_by_colour = group_by(family_by_eraser, lambda name: colours[family_by_eraser[name]])
        for colour, erasers in erasers_by_colour.items():
            for eraser, shape in _share_out(erasers, _SHAPES, _SHAPE_SEED).items():
                self._by_eraser[eraser] = Look(colour, shape)

    def of(self, method: MethodResults) -> Look:
        """Return a method's look. One that is in no figure gets the look that it has alone."""
        return self._by_eraser.get(method.record.name) or Looks([method]).of(method)


def _colours_of(families: Iterable[str]) -> dict[str, str]:
    """Return each family's colour. The controls are grey."""
    return _share_out(set(families) - {"control"}, _FAMILY_COLOURS, _COLOUR_SEED) | {
        "control": GREY
    }


def _share_out(names: Iterable[str], choices: Sequence[_Choice], seed: int) -> dict[str, _Choice]:
    """Give each name the free choice that it prefers. Once all are taken, all are free again.

    A name's preferences come from its hash, so other names matter only if they prefer the same.
    """
    chosen = {}
    free: list[int] = []
    for name in sorted(names):
        free = free or list(range(len(choices)))
        _, index = min((digest(seed, name, index), index) for index in free)
        free.remove(index)
        chosen[name] = choices[index]
    return chosen
