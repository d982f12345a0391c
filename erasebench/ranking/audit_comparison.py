"""Compare an audit of new rows with the audit that was stored with the eraser."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from erasebench.results.audit import Audit
from erasebench.results.audit_comparison import Change, ComparedFigure, Comparison, Interval


class _Figure(NamedTuple):
    """A figure of one audit, with its 95% interval."""

    value: float | None = None
    interval: Interval | None = None


def compare(stored: Audit, now: Audit, left_out: Collection[str] = ()) -> Comparison:
    """Return the main figures of both audits, but for those whose keys are `left_out`."""
    stored_figures = _figures_of(stored)
    figures = {}
    for key, figure in _figures_of(now).items():
        earlier = stored_figures[key]
        # Two bounds of 1 say nothing, and neither do two missing values.
        empty_values = (None, 1) if key == "leakage_bound" else (None,)
        if key in left_out or (figure.value in empty_values and earlier.value in empty_values):
            continue
        figures[key] = ComparedFigure(
            stored=earlier.value,
            stored_interval=earlier.interval,
            now=figure.value,
            now_interval=figure.interval,
            change=_change(earlier.interval, figure.interval),
        )
    return Comparison(
        figures=figures,
        stored_labelled_rows=stored.labelled_rows,
        labelled_rows=now.labelled_rows,
        stored_test_rows=stored.rows[-1],
        test_rows=now.rows[-1],
    )


def _figures_of(audit: Audit) -> dict[str, _Figure]:
    """Return the figures that are compared, by their keys in `audit --json`."""
    leakage = _Figure()
    if audit.whole:
        leakage = _Figure(audit.whole.value, _as_interval(audit.whole.interval))
    bound = _Figure()
    if audit.bound:
        # Luck moves the counted leakage by up to the slack, in either direction.
        lowest = max(audit.bound.counted - audit.bound.slack, 0)
        bound = _Figure(audit.bound.value, (lowest, audit.bound.value))
    return {
        "leakage": leakage,
        "leakage_bound": bound,
        "retention": _Figure(audit.retention, audit.retention_interval),
        "task_score": _Figure(audit.task_score, audit.task_score_interval),
    }


def _as_interval(ends: Sequence[float] | None) -> Interval | None:
    """Return a list of two ends as a pair."""
    return None if ends is None else (ends[0], ends[1])


def _change(stored: Interval | None, now: Interval | None) -> Change | None:
    """Return on which side of the stored interval the new one lies, or None if one is missing."""
    if stored is None or now is None:
        return None
    if now[0] > stored[1]:
        return "higher"
    if now[1] < stored[0]:
        return "lower"
    return "within the intervals"
