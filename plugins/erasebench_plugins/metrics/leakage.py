"""Leakage: how much of the concept the best attacker can still read from the erased vectors.

Many attackers train on several sets of rows and several forms of the vectors. Each one's guesses on
the test rows, with their score, are an *attempt*. The *noise floor* is the score that the best
attempt can reach by luck. An attempt's *credited score* is its score, reduced if it is so low that
luck could explain it. Leakage is the highest credited score.

A concept has *attributes* if the user named several columns, such as sex and race. *Subgroups* are
sets of rows, such as countries, for which the user wants separate results.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

import erasebench
from erasebench_plugins.audit.attempts import FEWEST_ROWS, AttackResults, Attempt, with_noise_floor
from erasebench_plugins.audit.attributes import evaluations_by_attribute
from erasebench_plugins.audit.class_leakage import leakage_by_class
from erasebench_plugins.audit.guess_scores import orient_guesses, score_guesses
from erasebench_plugins.audit.ranges import leakage_by_range
from erasebench_plugins.audit.runner import attack_concept
from erasebench_plugins.audit.surest_rows import accuracy_on_surest_rows
from erasebench_plugins.audit.unclipped import attack_unclipped_labels
from erasebench_plugins.types import Array


class Leakage(erasebench.Metric):
    """The best test score of the suite's attackers, from 0 (nothing found) to 1.

    They train on the eraser's train rows, and on rows that it never saw. A score is balanced
    accuracy, rescaled so that chance is 0, or R². For a vector the worst dimension counts. If the
    user named several attributes, the highest of each alone and of their combination counts. It is
    a lower bound: a better attacker may find more.
    """

    name = "leakage"
    revision = 2
    heading = "Leakage"
    higher_is_better = False
    number_format = ".2f"
    uses_attackers = True

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the leakage of the concept, or of one of its attributes if that is higher."""
        combined = self._score_one_concept(evaluation)
        by_attribute = {}
        for name, attribute_evaluation in evaluations_by_attribute(evaluation).items():
            # An attribute whose leakage is undefined is left out. The audit command notices that it
            # is missing, and does not pass.
            with suppress(erasebench.Undefined):
                by_attribute[name] = self._score_one_concept(attribute_evaluation)
        if not by_attribute:
            return combined

        highest = max([*by_attribute.values(), combined], key=lambda estimate: estimate.value)
        details = {
            **combined.details,
            # "rows" is the leakage by the number of training rows.
            "rows": highest.details.get("rows", {}),
            "attribute": by_attribute,
            "combination": {"": replace(combined, details={})},
        }
        parts: dict[str, float] = {}
        for name, estimate in by_attribute.items():
            parts |= estimate.parts or {name: estimate.value}
        return replace(highest, parts=parts, details=details)

    def _score_one_concept(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the leakage of the concept as a whole, with the details that an average hides."""
        concept = evaluation.test.concept
        main_results = attack_concept(evaluation)
        all_results = main_results
        if not concept.classes:  # The concept is a number or a vector.
            unclipped = attack_unclipped_labels(evaluation, main_results.noise_floor)
            all_results = replace(main_results, attempts=main_results.attempts + unclipped)

        winner = max(main_results.attempts, key=main_results.credited_score)
        strong_attempts = _without_smallest_training_set(main_results.attempts, keep=winner)
        details = {
            "rows": _leakage_by_training_size(all_results),
            "subgroup": _leakage_by_subgroup(evaluation, main_results.attempts),
        }
        if len(concept.classes) > 2:
            details["class"] = leakage_by_class(evaluation, strong_attempts, winner.truth)
        # If the concept is a vector of attributes, each attribute's own audit has these details.
        if concept.classes or not concept.attributes:
            details["surest"] = accuracy_on_surest_rows(evaluation, strong_attempts, winner)
            if not concept.classes:
                details["range"] = leakage_by_range(evaluation, main_results)
        details = {kind: estimates for kind, estimates in details.items() if estimates}
        return replace(_estimate_leakage(evaluation, all_results), details=details)


class LinearLeakage(Leakage):
    """The leakage that linear attackers find, which is all that linear erasers promise to stop."""

    name = "linear-leakage"
    heading = "Linear"

    def _score_one_concept(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the leakage of the best linear attempt, under the noise floor of all attempts."""
        results = attack_concept(evaluation)
        linear_attempts = [attempt for attempt in results.attempts if attempt.is_linear]
        if not linear_attempts:
            raise erasebench.Undefined("The panel has no linear attacker.")
        estimate = _estimate_leakage(evaluation, replace(results, attempts=linear_attempts))
        return replace(estimate, parts={})


def _estimate_leakage(
    evaluation: erasebench.Evaluation, results: AttackResults
) -> erasebench.Estimate:
    """Return the highest credited score, with its attacker, bootstrap values and noise floor.

    For a vector concept, the estimate's parts are the highest credited score of each dimension.
    """
    winner = max(
        results.attempts, key=lambda attempt: (results.credited_score(attempt), attempt.score)
    )
    leakage = results.credited_score(winner)
    resampled_scores = evaluation.bootstrap(
        lambda rows: score_guesses(winner.truth[rows], winner.guesses[rows])
    )
    by_dimension = {}
    for dimension, name in enumerate(evaluation.test.concept.dimensions):
        attempts = [attempt for attempt in results.attempts if attempt.dimension == dimension]
        if attempts:
            by_dimension[name] = max(results.credited_score(attempt) for attempt in attempts)
    return erasebench.Estimate(
        leakage,
        # The bootstrap values are shifted from around the winner's score to around its credited
        # score.
        draws=[score - winner.score + leakage for score in resampled_scores],
        floor=results.noise_floor,
        source=winner.source if leakage > 0 else "none",
        parts=by_dimension,
    )


def _without_smallest_training_set(attempts: list[Attempt], keep: Attempt) -> list[Attempt]:
    """Return the attempts except those with the fewest training rows, but always with `keep`.

    The best of many attempts is partly luck, and the weakest would add little but more luck.
    """
    fewest_rows = min(attempt.n_training_rows for attempt in attempts)
    return [
        attempt for attempt in attempts if attempt.n_training_rows > fewest_rows or attempt is keep
    ]


def _leakage_by_training_size(results: AttackResults) -> dict[str, erasebench.Estimate]:
    """Return, for a few numbers of labelled rows, the highest leakage with at most that many."""
    *smaller_sizes, largest = sorted({attempt.n_training_rows for attempt in results.attempts})
    # A size near the largest would hide how fast the leakage still rises.
    sizes = [size for size in smaller_sizes if size <= 2 * largest / 3]
    sizes.append(largest)
    curve = {}
    for size in sizes:
        attempts = [attempt for attempt in results.attempts if attempt.n_training_rows <= size]
        leakage = max(results.credited_score(attempt) for attempt in attempts)
        curve[str(size)] = erasebench.Estimate(leakage)
    return curve


def _leakage_by_subgroup(
    evaluation: erasebench.Evaluation, attempts: list[Attempt]
) -> dict[str, erasebench.Estimate]:
    """Return the leakage within each subgroup that has enough test rows, by its name.

    It is the higher of two values: what the given attempts score on the subgroup's test rows, and
    what attackers find if they train on the subgroup alone.
    """
    subgroups = evaluation.test.subgroups
    if subgroups is None:
        return {}
    estimates = {}
    for name in np.unique(subgroups):
        is_member = subgroups == name
        rescored = [
            _rescore_on_rows(attempt, is_member)
            for attempt in attempts
            if np.ptp(attempt.truth[is_member])
        ]
        if not rescored or is_member.sum() < FEWEST_ROWS:
            continue
        subgroup = _restrict_to_subgroup(evaluation, name)
        rescored_results = with_noise_floor(rescored, subgroup.test.groups, subgroup.seed)
        candidates = [_estimate_leakage(subgroup, rescored_results)]
        with suppress(erasebench.Undefined):  # The subgroup may have too few rows to train on.
            candidates.append(_estimate_leakage(subgroup, attack_concept(subgroup)))
        estimates[str(name)] = max(candidates, key=lambda estimate: estimate.value)
    return estimates


def _restrict_to_subgroup(evaluation: erasebench.Evaluation, name: str) -> erasebench.Evaluation:
    """Return the evaluation with only one subgroup's train, validation, test and spare rows."""

    def members(part: Any) -> Any:
        """Return the subgroup's rows in one split, or None if there is no such split."""
        return None if part is None else part[part.subgroups == name]

    return replace(
        evaluation,
        train=members(evaluation.train),
        holdout=members(evaluation.holdout),
        test=members(evaluation.test),
        spare=members(evaluation.spare),
    )


def _rescore_on_rows(attempt: Attempt, is_included: Array) -> Attempt:
    """Return an attempt as if only some of the test rows had been guessed.

    `is_included` is a mask of those rows. The result has no score on check rows, which are the
    labelled rows that can confirm a low test score.
    """
    truth = attempt.truth[is_included]
    raw_guesses = attempt.raw_guesses[is_included]
    guesses = orient_guesses(truth, raw_guesses)
    return replace(
        attempt,
        truth=truth,
        raw_guesses=raw_guesses,
        log_odds=None,
        guesses=guesses,
        score=max(score_guesses(truth, guesses), 0.0),
        check_score=0.0,
    )
