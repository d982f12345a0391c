"""Divide a run's cells into shards, for the tasks of a job array that cannot talk to each other.

A cell is one method on one dataset with one seed.
"""

import heapq
from collections.abc import Sequence

from erasebench.errors import PLUGIN_FAULTS
from erasebench.planning.cell import Cell
from erasebench.planning.request import Shard

# A cell's real size would need its data, which not every machine may have.
_TYPICAL_ROWS = 3000
_TYPICAL_WIDTH = 300
_SCORING_SECONDS = 5.0


def cells_of_shard(cells: Sequence[Cell], shard: Shard) -> list[Cell]:
    """Return the shard's cells, in the plan's order. All shards take about equally long.

    From the slowest to the fastest, each cell goes to the shard that has the least work so far.
    This depends on the cells alone, so every machine divides them in the same way.
    """
    seconds = [_typical_seconds(cell) for cell in cells]
    slowest_first = sorted(
        range(len(cells)), key=lambda index: (-seconds[index], str(cells[index]))
    )
    # A heap of each shard's seconds so far, with its number.
    loads = [(0.0, number) for number in range(1, min(shard.total, len(cells)) + 1)]
    chosen = []
    for index in slowest_first:
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + seconds[index], lightest))
        if lightest == shard.number:
            chosen.append(index)
    return [cells[index] for index in sorted(chosen)]


def _typical_seconds(cell: Cell) -> float:
    """Guess how long the cell would take on data of a typical size."""
    try:
        eraser = cell.method.make(random_state=0, device="cpu")
        fit_seconds: float = eraser.expected_seconds(_TYPICAL_ROWS, _TYPICAL_WIDTH)
        return _SCORING_SECONDS + round(fit_seconds)
    except PLUGIN_FAULTS:  # Only erasers have an estimate, and a broken eraser fails in its cell.
        return _SCORING_SECONDS
