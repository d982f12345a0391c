"""Say in plain words which eraser to ship, from the ranking on a user's own data.

A *control* is a point of reference, here the untouched vectors. An *oracle* is an eraser that must
be told each row's concept whenever it erases. An eraser *keeps the space* if models of its input
can still read its output. The *budget* is the user's limit on leakage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erasebench.ranking.gate import subject_of
from erasebench.ranking.readings import readings_in
from erasebench.ranking.scores import leakage_against_limit
from erasebench.ranking.standings import HIGHEST_USEFUL_FLOOR, DatasetRanking, MethodResults
from erasebench.ranking.uncertainty import Interval, Sampled, is_clear_lead
from erasebench.results.audit import worst_reading
from erasebench.results.result import Ranking
from erasebench.results.scoring import Performance

# An eraser whose score beats doing nothing by less than this removes next to nothing, or keeps next
# to nothing.
_USEFUL_GAIN = 0.02


@dataclass(frozen=True)
class Choice:
    """The eraser to ship, or None if there is none, and the sentences that say why."""

    method: MethodResults | None
    sentences: list[str]
    #: There are erasers to choose from, but none is of use within the user's limit on leakage.
    misses_budget: bool = False


class _Burden(NamedTuple):
    """What using an eraser costs. Lower is better, and earlier fields matter more."""

    #: It is an oracle.
    needs_label: bool
    #: Models of the input must be trained again on its output.
    leaves_space: bool
    #: The fitted eraser holds training rows.
    stores_rows: bool
    #: 0 for a saved size of up to one full matrix, and 1 more for each further factor of ten.
    size_class: float


# What can be said for an eraser that is lower in each field of `_Burden`.
_ADVANTAGES = (
    "needs no label when it is used",
    "keeps the space",
    "stores no rows",
    "is cheap to serve",
)


class _NoCandidate(Exception):
    """No eraser can be recommended. The message says why, without a full stop."""


def recommend(
    dataset: DatasetRanking, task_metric: str | None, *, keep_space: bool = False
) -> Choice:
    """Choose the best eraser of a dataset, and of those that tie with it the cheapest to use.

    A control is never chosen. Nor is an oracle if the goal is to hide the concept, since whoever
    uses an oracle must know the concept. Within a leakage budget, the best eraser is the one with
    the highest `task_metric` if that was measured, and otherwise the one with the highest
    retention.
    """
    ranking = dataset.ranking
    if ranking is None:
        declared = dataset.newest.ranking
        needed = " and ".join(declared.factors) if declared else "leakage and retention"
        return Choice(None, [f"No recommendation: that needs {needed}."])
    rivals = [
        method
        for method in dataset.methods
        if method.is_comparable and not method.record.is_control
        if not (method.record.needs_concept and ranking.rule.hides_concept)
    ]
    control = dataset.control
    if not rivals or control is None:
        return Choice(None, ["No recommendation: no eraser has a rank. See the notes."])
    try:
        candidates = _candidates(dataset, ranking, rivals, control, keep_space=keep_space)
    except _NoCandidate as reason:
        misses_budget = dataset.budget is not None
        return Choice(None, [f"No recommendation: {reason}."], misses_budget=misses_budget)

    merits, why = _merits(candidates, dataset.budget, task_metric)
    if keep_space:
        why += ", of those that keep the space"

    best_first = sorted(merits, key=lambda method: -merits[method].mean)
    leader = best_first[0]
    tied = [method for method in best_first if _is_tie(merits[leader], merits[method])]
    best = min(tied, key=lambda method: _burden(dataset, method))
    if best is not leader:
        advantage = _advantage(_burden(dataset, best), _burden(dataset, leader))
        why += f" within the margin of error, and unlike {leader.label} {advantage}"

    sentences = [
        f"Recommendation: {best.label}, which has {why}.",
        ranking.rule.describe_gain(_performance(control, ranking), _performance(best, ranking)),
    ]
    label_free = [method for method in best_first if not method.record.needs_concept]
    if best.record.needs_concept and label_free:
        merit = merits[label_free[0]].mean
        sentences.append(f"Without the label, the best is {label_free[0].label}, at {merit:.2f}.")
    if len(rivals) == 1:
        sentences.append("It had no rival here, so another eraser may do better.")
    sentences += _task_sentences(dataset, best, control, task_metric)
    if len(tied) > 1:
        others = ", ".join(method.label for method in tied if method is not best)
        sentences.append(f"These rows cannot tell it from {others}.")
    if ranking.rule.hides_concept:
        sentences += _leakage_doubts(best, ranking, dataset.budget)
    return Choice(best, sentences)


def _candidates(
    dataset: DatasetRanking,
    ranking: Ranking,
    rivals: Sequence[MethodResults],
    control: MethodResults,
    *,
    keep_space: bool,
) -> list[MethodResults]:
    """Return the rivals within the user's limits that beat doing nothing, or raise if none does."""
    qualified = [method for method in rivals if method.standing and method.standing.qualifies]
    if not qualified:
        leakages = {method.label: leakage_against_limit(method, ranking) for method in rivals}
        nearest = min(leakages, key=lambda label: leakages[label])
        raise _NoCandidate(
            f"no eraser qualifies for --max-leakage {dataset.budget:g}. The lowest leakage is "
            f"{leakages[nearest]:.2f}, by {nearest}"
        )
    useful = [method for method in qualified if beats_doing_nothing(method, control)]
    if not useful:
        limit = "" if dataset.budget is None else ", within the limit"
        raise _NoCandidate(ranking.rule.no_gain_reason + limit)
    if not keep_space:
        return useful
    in_space = [method for method in useful if method.keeps_space and not method.record.stores_rows]
    if not in_space:
        raise _NoCandidate(
            "no eraser that helps keeps the space and stores no rows. Leave out --keep-space"
        )
    return in_space


def _merits(
    candidates: Sequence[MethodResults], budget: float | None, task_metric: str | None
) -> tuple[dict[MethodResults, Sampled], str]:
    """Return the value that each candidate is chosen by, and a phrase such as "the best score"."""
    ranked_merits = {method: _ranked_merit(method) for method in candidates}
    if budget is None:
        return ranked_merits, "the best score"
    within = f"among erasers with leakage up to {budget:g}"
    with_task = [method for method in candidates if method.estimate(task_metric).mean is not None]
    if task_metric and with_task:
        task_scores = {method: Sampled.of(method.by_seed(task_metric)) for method in with_task}
        return task_scores, f"the best task score {within} (the table's ranks go by retention)"
    return ranked_merits, f"the best retention {within}"


def beats_doing_nothing(method: MethodResults, control: MethodResults) -> bool:
    """Return whether the method's score is usefully and measurably above that of doing nothing."""
    assert method.standing is not None
    if control.competes:
        gain = _ranked_merit(method).lead_over(_ranked_merit(control)) or Interval(mean=0, margin=0)
    else:  # Doing nothing scores 0, as a constant output does.
        gain = Interval(method.standing.score.mean or 0, method.standing.score.margin or 0)
    return gain.mean >= _USEFUL_GAIN and gain.mean > gain.margin


def _ranked_merit(method: MethodResults) -> Sampled:
    """Return what a comparable method is ranked by: its score, or within a budget its retention."""
    assert method.standing is not None
    return method.standing.merits[0]  # There is one for each dataset, and here only one dataset.


def _performance(method: MethodResults, ranking: Ranking) -> Performance:
    """Return a method's mean score, and its mean of each factor of the score."""
    assert method.standing is not None
    factors = {label: method.estimate(label).mean or 0 for label in ranking.factors}
    return Performance(method.standing.score.mean or 0, factors)


def _is_tie(leader: Sampled, other: Sampled) -> bool:
    """Return whether the leader is not clearly ahead of the other."""
    lead = leader.lead_over(other)
    return lead is None or not is_clear_lead(*lead)


def _burden(dataset: DatasetRanking, method: MethodResults) -> _Burden:
    """Return what it costs to use this eraser. An unknown size counts as the largest."""
    size_class = math.inf
    if method.saved_bytes is not None:
        width = dataset.newest.data.width if dataset.newest.data else 1
        # A square matrix of float64, with some room for biases and scales.
        matrix_bytes = 8 * (width + 16) ** 2
        size_class = math.ceil(math.log10(max(method.saved_bytes / matrix_bytes, 1)))
    record = method.record
    return _Burden(
        needs_label=record.needs_concept,
        leaves_space=not method.keeps_space,
        stores_rows=record.stores_rows,
        size_class=size_class,
    )


def _advantage(lighter: _Burden, heavier: _Burden) -> str:
    """Return the words for the first respect in which one burden is lighter than the other."""
    respects = zip(_ADVANTAGES, lighter, heavier, strict=True)
    return next(words for words, ours, theirs in respects if ours < theirs)


def _task_sentences(
    dataset: DatasetRanking, best: MethodResults, control: MethodResults, task_metric: str | None
) -> list[str]:
    """Return sentences on the task's score before and after erasure, if both were measured."""
    before = control.estimate(task_metric).mean
    after = best.estimate(task_metric).mean
    if before is None or after is None:
        return []
    sentences = [f"The task score is {after:.2f}, from {before:.2f} before."]
    if dataset.budget is None:
        sentences.append("Give --max-leakage X to choose by the task score within that budget.")
    return sentences


def _leakage_doubts(best: MethodResults, ranking: Ranking, budget: float | None) -> list[str]:
    """Return the reasons why the recommended eraser may hide less than its leakage suggests."""
    leakage = best.estimate(ranking.leakage)
    sentences = []
    if leakage.floor and leakage.floor > HIGHEST_USEFUL_FLOOR:
        sentences.append(
            f"Beware: with a noise floor of {leakage.floor:.2f} the test set is too small to tell, "
            "and the true leakage may be far higher. Label more rows."
        )
    if budget is None:
        readings = readings_in(leakage.details)
        part = worst_reading(
            [reading for reading in readings if reading.scope in ("class", "range")]
        )
        if part and part.is_beyond_luck:
            sentences.append(
                f"Against the rest, {subject_of(part)} leaks most: {part.leakage:.2f}."
            )
    elif (leakage.mean or 0) + (leakage.margin or 0) > budget:
        sentences.append("The interval of its leakage reaches beyond the budget.")
    return sentences


def new_class_advice(chosen: MethodResults, datasets: Sequence[DatasetRanking]) -> list[str]:
    """Return a sentence on how the eraser did on a class that it had not seen, if that ran."""
    for dataset in datasets:
        method = dataset.method(chosen.label)
        control = dataset.control
        if not (dataset.series.is_on_unseen_class and method and control):
            continue
        assert method.standing is not None
        assert control.standing is not None
        score = method.standing.score.mean
        untouched = control.standing.score.mean
        if score is None or untouched is None:
            continue
        sentence = (
            f"On a class that it had not seen, it scored {score:.2f}, and doing nothing "
            f"{untouched:.2f}."
        )
        if method.standing.does_harm:
            sentence += " That is harm, so fit again whenever a class is added."
        return [sentence]
    return []


def oracle_advice(needs_concept: bool, new_class: str) -> list[str]:
    """Return a sentence on the labels that an oracle needs, or nothing for any other eraser.

    `new_class` says what it does with a row of an unknown class, as a phrase such as "is refused".
    """
    if not needs_concept:
        return []
    return [
        "It needs each row's label whenever it is used. A row of a class that it was not fitted "
        f"on {new_class or 'is refused'}."
    ]


def space_advice(is_same_space: bool | None) -> str:
    """Return a sentence on whether models of the input can read the eraser's output."""
    if is_same_space:
        return (
            "Its output stays in the original space, so downstream models can take it without "
            "retraining. Check their scores all the same."
        )
    return (
        "Its output is in a new space, in some columns or in all, so downstream models need "
        "retraining on it."
    )
