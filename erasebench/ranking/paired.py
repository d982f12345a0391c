"""The paired difference between two methods, which decides whether they tie.

A method's *merit* on a dataset is what it is ranked by: its score, or within a leakage budget its
retention.
"""

from erasebench.ranking.standings import Standing
from erasebench.ranking.uncertainty import Interval, is_clear_lead
from erasebench.ranking.weighting import Weighting


def paired_lead(first: Standing, second: Standing, weighting: Weighting) -> Interval | None:
    """Return the first's mean merit minus the second's, or None if they share no seed somewhere."""
    leads = []
    for ours, theirs in zip(first.merits, second.merits, strict=True):
        lead = ours.lead_over(theirs)
        if lead is None:
            return None
        leads.append(lead)
    return weighting.interval(leads)


def outcome_of(lead: Interval | None) -> int:
    """Return 1 if the first method is clearly ahead, −1 if the second is, and 0 for a tie."""
    if lead is None:
        return 0
    if is_clear_lead(lead.mean, lead.margin):
        return 1
    return -1 if is_clear_lead(-lead.mean, lead.margin) else 0
