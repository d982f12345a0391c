"""Fold a table that is too wide into several, each of which repeats the names of the rows."""

from collections.abc import Callable, Sequence

from erasebench.render.table import Column


def fold(
    columns: Sequence[Column],
    width_of: Callable[[Column], int],
    room_for: Callable[[Sequence[Column]], int],
    leading: int = 0,
) -> list[Sequence[Column]]:
    """Split the columns into as few runs as fit, and make the runs about equally wide.

    A run is a stretch of neighbouring columns, which becomes one table. `room_for` gives the width
    that is left for a run beside the rows' names. Unless all columns fit in one run, the first
    `leading` columns get a run of their own, as far as they fit.
    """
    widths = [width_of(column) for column in columns]
    if sum(widths) <= room_for(columns):
        return [columns] if columns else []

    room = room_for(columns[:leading])
    while leading and sum(widths[:leading]) > room:
        leading -= 1
    other_widths = widths[leading:]
    room = max(room_for(columns[leading:]), 0)
    # The narrowest limit that needs no further run gives the most even ones.
    fewest = len(_run_starts(other_widths, room))
    limit = next(
        limit for limit in range(room + 1) if len(_run_starts(other_widths, limit)) == fewest
    )
    starts = sorted({0, *(leading + start for start in _run_starts(other_widths, limit))})
    ends = [*starts[1:], len(columns)]
    return [columns[start:end] for start, end in zip(starts, ends, strict=True)]


def fold_by_count(columns: Sequence[Column], most: int) -> list[Sequence[Column]]:
    """Split the columns into as few runs as it takes for none to have more than `most`."""
    return fold(columns, width_of=lambda _: 1, room_for=lambda _: most)


def _run_starts(widths: Sequence[int], limit: int) -> list[int]:
    """Return the index at which each run starts, if each is filled up to the limit in turn."""
    starts = []
    used = limit  # This makes the first column start a run.
    for index, width in enumerate(widths):
        used += width
        if used > limit:
            starts.append(index)
            used = width
    return starts
