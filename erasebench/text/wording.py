"""Format lists, durations and confidence intervals for messages."""

import math
from collections.abc import Sequence

_MINUTE = 60
_HOUR = 60 * _MINUTE


def format_list(names: Sequence[str], limit: int = 8) -> str:
    """Join names with commas. If there are more than `limit`, show only the first and last few."""
    if len(names) <= limit:
        return ", ".join(names)
    half = limit // 2
    shown = [*names[:half], "...", *names[-half:]]
    return f"{', '.join(shown)} ({len(names):,} in all)"


def format_duration(seconds: float) -> str:
    """Format a duration in the unit that suits it: "40 s", "12 min" or "2.5 h"."""
    if seconds < 1.5 * _MINUTE:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 1.5 * _HOUR:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:.1f} h"


def format_interval(interval: Sequence[float] | None) -> str:
    """Format a 95% interval to follow its value, as " (95%: 0.10 to 0.20)". None gives ""."""
    if not interval:
        return ""
    low, high = interval
    return f" (95%: {low:.2f} to {high:.2f})"


def round_up_to_two_digits(count: float) -> int:
    """Round an estimated count up to two significant digits, as in 12,345 to 13,000."""
    whole = math.ceil(count)
    step: int = 10 ** max(len(str(whole)) - 2, 0)
    return math.ceil(whole / step) * step
