"""Lists and times, as messages word them."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 8) -> str:
    if len(names) <= most:
        return ", ".join(names)
    ends = [*names[: most // 2], "...", *names[-(most // 2) :]]
    return f"{', '.join(ends)} ({len(names):,} in all)"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def span(interval: Sequence[float] | None) -> str:
    return " (95%: {:.2f} to {:.2f})".format(*interval) if interval else ""
