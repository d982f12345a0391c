"""Check that a submitted eraser had the same search as the erasers of a tuned table.

A *search* is the tuning of one eraser on one dataset, and a *trial* is one setting that it tried on
train and validation rows. Each result of a tuned ranking carries its search.
"""

from collections.abc import Mapping
from typing import Any

from erasebench.ranking.standings import MethodResults
from erasebench.results.searches import SearchRules, TrialRecord


def search_fault(method: MethodResults, rules: SearchRules) -> str:
    """Return how the method's tuning differs from what the rules give, or "" if it does not."""
    search = method.record.search
    if search is None:
        return f"had no search, and each published eraser had one of {rules.trials} trials"
    if search.rules != rules:
        return (
            f"had another search than the published erasers, which had {rules.trials} trials on a "
            f"sample of {rules.rows:,} rows in the {rules.profile} profile"
        )
    if not search.space:
        return ""
    if len(search.trials) != rules.trials:
        return f"had {len(search.trials)} trials, and each published eraser had {rules.trials}"
    if method.at_defaults is None:
        return "did not run at its default parameters too"
    defaults = method.at_defaults.record.parameters
    if not _ran_at(method, defaults, search.best):
        return "did not run at the setting that its search chose for the score"
    if not _ran_at(method.for_budget, defaults, search.best_within_budget):
        return "did not run at the setting that its search chose for the leakage budget"
    return ""


def _ran_at(
    method: MethodResults | None, defaults: Mapping[str, Any], trial: TrialRecord | None
) -> bool:
    """Return whether the method has exactly the trial's parameters, or both are missing."""
    if method is None or trial is None:
        return method is None and trial is None
    return method.record.parameters == {**defaults, **trial.parameters}
