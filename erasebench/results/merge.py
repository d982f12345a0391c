"""Decide what a cell's file holds after the cell has run again.

A *cell* is one method on one dataset with one seed. Two rules apply: all scores in a result come
from one fit, and a failure never replaces a good score. A score is *final* if it has a value, or is
undefined for the fit's output. Two results come from the same fit if they have the same `fit_key`,
which hashes all that a fit depends on, and the same `output`, which hashes what the fit gave.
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

    reason = _reason_to_keep_old(new, old_scores) if old_scores else ""
    if reason:
        if has_same_key:
            return old  # Its scores are still those of today's code.
        marked = [_mark_as_kept(score, reason) for score in old.scores]
        return old.model_copy(update={"scores": marked})

    # Users expect to lose scores when they edit the method. They are warned if the cause is only a
    # deleted fit or an upgraded library.
    lost = old_scores.keys() - {score.label for score in new.scores}
    if lost and (has_same_key or version_changes(old.versions, new.versions)):
        warn(
            f"{new.cell} was fitted again, so the earlier fit's {', '.join(sorted(lost))} no "
            "longer holds, and is dropped. Run with that --metric and its --plugin to score it."
        )
    return _replacement(old, new, new.scores)


def _merge_scores(old_scores: dict[str, Score], new_scores: list[Score]) -> list[Score]:
    """Return the old and new scores of one fit. Only a final new score replaces an old one.

    `old_scores` has the final old scores, by the metric's label.
    """
    scores = dict(old_scores)
    for score in new_scores:
        old_score = old_scores.get(score.label)
        if score.is_final or old_score is None:
            scores[score.label] = score
        elif score.status == "failed" and score.key != old_score.key:
            # The metric or one of its libraries changed, so the old score is out of date.
            scores[score.label] = _mark_as_kept(old_score, score.reason)
    return list(scores.values())


def _reason_to_keep_old(new: Result, old_scores: dict[str, Score]) -> str:
    """Return why the new result must not replace these scores, or an empty string if it may."""
    if not any(score.is_final for score in new.scores):
        return new.reason or new.status
    for score in new.scores:
        if score.status == "failed" and score.label in old_scores:
            return score.reason or score.status
    return ""


def _mark_as_kept(score: Score, reason: str) -> Score:
    """Add to a final score the reason why a rerun did not replace it. Return others unchanged."""
    if not score.is_final:
        return score
    return score.model_copy(update={"rerun_fault": reason})


def _replacement(old: Result, new: Result, scores: list[Score]) -> Result:
    """Return the new result with these scores, and with the versions of code that it replaces."""
    return new.model_copy(update={"eraser": _method_with_history(old, new), "scores": scores})


def _method_with_history(old: Result, new: Result) -> MethodRecord:
    """Return the new method's record, listing its earlier versions that gave another output.

    A version is a hash of the method's code, and the revision is a number that its author sets. If
    an edit changed the output but not the revision, a table must not average this seed with others
    that still come from the old code.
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
