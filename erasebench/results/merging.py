"""What a cell's file holds once the cell has run again."""

from erasebench.log import warn
from erasebench.results.result import MethodRecord, Result, Score
from erasebench.results.versions import changes_since, version_changes


def merged(old: Result, new: Result) -> Result:
    """Return the result to store. Scores of two fits never meet, and a failure replaces none."""
    earned = {score.label: score for score in old.scores if score.is_final}
    is_same_setup = old.fit_key == new.fit_key and not changes_since(old.versions)
    if earned and new.fit_key is None and new.status == "skipped":
        return old  # The data is not at hand this time, which does not undo what it gave.
    if old.fit_key and is_same_setup and old.output == new.output:
        # The old scores may come from libraries that the new ones did not use.
        environment = new.environment | {"versions": old.versions | new.versions}
        new = new.model_copy(update={"environment": environment})
        return _succeeding(old, new, _scores_of_one_fit(earned, new.scores))
    if earned and (fault := _fault(new, earned)):
        if is_same_setup:
            return old  # Its scores are still those of today's code.
        return old.model_copy(update={"scores": [_kept(score, fault) for score in old.scores]})
    lost = earned.keys() - {score.label for score in new.scores}
    if lost and old.fit_key == new.fit_key:
        warn(
            f"{new.cell} was fitted again, so the earlier fit's {', '.join(sorted(lost))} no "
            "longer holds, and is dropped. Run with that --metric and its --plugin to score it."
        )
    return _succeeding(old, new, new.scores)


def _scores_of_one_fit(earned: dict[str, Score], new_scores: list[Score]) -> list[Score]:
    scores = dict(earned)
    for score in new_scores:
        before = earned.get(score.label)
        if score.is_final or before is None:
            scores[score.label] = score
        elif score.status == "failed" and score.key != before.key:  # The metric was edited.
            scores[score.label] = _kept(before, score.reason)
    return list(scores.values())


def _fault(new: Result, earned: dict[str, Score]) -> str:
    """Return why the new result cannot take the place of these scores, or nothing if it can."""
    if not any(score.is_final for score in new.scores):
        return new.reason or new.status
    for score in new.scores:
        if score.status == "failed" and score.label in earned:
            return score.reason or score.status
    return ""


def _kept(score: Score, fault: str) -> Score:
    return score.model_copy(update={"rerun_fault": fault}) if score.is_final else score


def _succeeding(old: Result, new: Result, scores: list[Score]) -> Result:
    return new.model_copy(update={"eraser": _method_after(old, new), "scores": scores})


def _method_after(old: Result, new: Result) -> MethodRecord:
    """If an edit changed the output and not the revision, the other seeds must not be averaged."""
    replaces = {*old.eraser.replaces}
    has_changed = old.output and old.output != new.output and _ran_alike(old, new)
    if has_changed and old.fit_key != new.fit_key:
        replaces.add(old.eraser.version)
    return new.eraser.model_copy(update={"replaces": sorted(replaces - {new.eraser.version})})


def _ran_alike(old: Result, new: Result) -> bool:
    """Say whether the machine is the same, and the libraries as far as both results used them."""
    is_same_machine = old.environment | {"versions": None} == new.environment | {"versions": None}
    return is_same_machine and not version_changes(old.versions, new.versions)
