"""Decide what a cell's file holds after the cell has run again.

Two rules apply. All scores in a result come from one fit, and a failure never replaces a good
score. A score is *final* if it has a value, or is undefined for the fit's output.
"""

from erasebench.log import warn
from erasebench.results.result import MethodRecord, Result, Score
from erasebench.results.versions import version_changes


def merge_results(old: Result, new: Result) -> Result:
    """Return the result to store, given the one in the cell's file and the one just computed."""
    old_scores = {score.label: score for score in old.scores if score.is_final}
    has_same_key = old.fit_key == new.fit_key
    if old_scores and new.fit_key is None and new.status == "skipped":
        return old  # The data is not at hand this time, which does not undo what it gave.

    if old.fit_key and has_same_key and old.output == new.output:
        # The old scores may come from libraries that the new ones did not use.
        environment = new.environment | {"versions": old.versions | new.versions}
        new = new.model_copy(update={"environment": environment})
        return _replacement(old, new, _merge_scores(old_scores, new.scores))

    fault = _why_unfit_to_replace(new, old_scores) if old_scores else ""
    if fault:
        if has_same_key:
            return old  # Its scores are still those of today's code.
        marked = [_mark_as_kept(score, fault) for score in old.scores]
        return old.model_copy(update={"scores": marked})

    # Nobody expects scores to outlast an edit, but they may after a deleted fit or an upgrade.
    lost = old_scores.keys() - {score.label for score in new.scores}
    if lost and (has_same_key or version_changes(old.versions, new.versions)):
        warn(
            f"{new.cell} was fitted again, so the earlier fit's {', '.join(sorted(lost))} no "
            "longer holds, and is dropped. Run with that --metric and its --plugin to score it."
        )
    return _replacement(old, new, new.scores)


def _merge_scores(old_scores: dict[str, Score], new_scores: list[Score]) -> list[Score]:
    """Add new scores of a fit to its final old ones, which only a final score may replace."""
    scores = dict(old_scores)
    for score in new_scores:
        old_score = old_scores.get(score.label)
        if score.is_final or old_score is None:
            scores[score.label] = score
        elif score.status == "failed" and score.key != old_score.key:
            # The metric or one of its libraries changed, so the old score is out of date.
            scores[score.label] = _mark_as_kept(old_score, score.reason)
    return list(scores.values())


def _why_unfit_to_replace(new: Result, old_scores: dict[str, Score]) -> str:
    """Return why the new result must not replace these scores, or an empty string if it may."""
    if not any(score.is_final for score in new.scores):
        return new.reason or new.status
    for score in new.scores:
        if score.status == "failed" and score.label in old_scores:
            return score.reason or score.status
    return ""


def _mark_as_kept(score: Score, fault: str) -> Score:
    """Return a final score with the reason why a rerun did not replace it."""
    if not score.is_final:
        return score
    return score.model_copy(update={"rerun_fault": fault})


def _replacement(old: Result, new: Result, scores: list[Score]) -> Result:
    """Return the new result with these scores, and with the versions of code that it replaces."""
    return new.model_copy(update={"eraser": _method_with_history(old, new), "scores": scores})


def _method_with_history(old: Result, new: Result) -> MethodRecord:
    """Return the new method's record, listing its earlier versions that gave another output.

    If an edit changed the output but not the revision, a table must not average this seed with
    others that still come from the old code.
    """
    replaced_versions = set(old.eraser.replaces)
    has_other_output = old.output and old.output != new.output
    if has_other_output and old.fit_key != new.fit_key and _have_same_environment(old, new):
        replaced_versions.add(old.eraser.version)
    replaced_versions.discard(new.eraser.version)
    return new.eraser.model_copy(update={"replaces": sorted(replaced_versions)})


def _have_same_environment(old: Result, new: Result) -> bool:
    """Return whether both ran on the same hardware, and with the same releases of libraries."""
    old_hardware = old.environment | {"versions": None}
    new_hardware = new.environment | {"versions": None}
    return old_hardware == new_hardware and not version_changes(old.versions, new.versions)
