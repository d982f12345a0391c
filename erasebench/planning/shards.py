"""Split a plan among the jobs of an array, which cannot talk to each other."""

import heapq
from collections.abc import Sequence

from erasebench.errors import PLUGIN_FAULTS
from erasebench.planning.cell import Cell

# Real sizes would need the data, which not every machine may have.
_TYPICAL_ROWS, _TYPICAL_WIDTH, _SCORING_SECONDS = 3000, 300, 5.0


def shard_of(cells: Sequence[Cell], number: int, count: int) -> list[Cell]:
    """Part `number`, from 1, of `count` about equally slow parts. It depends on the plan alone."""
    seconds = [_typical_seconds(cell) for cell in cells]
    loads = [(0.0, each) for each in range(1, min(count, len(cells)) + 1)]
    chosen = []
    for place in sorted(range(len(cells)), key=lambda place: (-seconds[place], str(cells[place]))):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + seconds[place], lightest))
        if lightest == number:
            chosen.append(place)
    return [cells[place] for place in sorted(chosen)]


def _typical_seconds(cell: Cell) -> float:
    try:
        eraser = cell.method.make(random_state=0, device="cpu")
        seconds: float = eraser.expected_seconds(_TYPICAL_ROWS, _TYPICAL_WIDTH)
        return _SCORING_SECONDS + round(seconds)
    except PLUGIN_FAULTS:  # A finder has no guess, and a broken eraser fails in its cell.
        return _SCORING_SECONDS
