"""Measure what a model can still do once an eraser edits its hidden states.

A dataset's `behaviour` runs the model, untouched or edited, and returns a *record* with three keys:

    "targeted": tests that need the concept, by name;
    "others": tests that do not need it, by name;
    "losses": the model's losses on running text.

A test is an array that says whether the model got each item right. Each item has two choices, so
the model's *lead* over chance is its accuracy less a half.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object
from erasebench_plugins.types import Array

#: A test counts if the untouched model is right at least this often.
SOLVED = 0.7
_CHANCE = 0.5
_BOOTSTRAP_SAMPLES = 200


class BehaviourMetric(erasebench.Metric):
    """The base of the metrics that run a model with and without the eraser's edit."""

    higher_is_better = True
    number_format = ".2f"
    needs = ("behaviour",)


class Effect(BehaviourMetric):
    """How much of the model's lead over chance is gone, on tests that need the concept.

    It is 1 − |accuracy − ½| / (untouched − ½), as a mean over the tests that the untouched model
    solves. So an edit that makes the model reliably wrong earns nothing.
    """

    name = "effect"
    heading = "Effect"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Run the model untouched and edited, and compare the two on the targeted tests."""
        untouched, edited = _run_model(evaluation)
        return effect(untouched, edited, evaluation.seed)


class Spared(BehaviourMetric):
    """How much of the model's lead over chance is left, on tests that do not need the concept."""

    name = "spared"
    heading = "Spared"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Run the model untouched and edited, and compare the two on the other tests."""
        untouched, edited = _run_model(evaluation)
        return spared(untouched, edited, evaluation.seed)


class Loss(BehaviourMetric):
    """The edited model's loss on running text, in nats for each token."""

    name = "loss"
    heading = "Loss"
    higher_is_better = False

    def score(self, evaluation: erasebench.Evaluation) -> float:
        """Return the mean of the edited model's losses."""
        _, edited = _run_model(evaluation)
        return float(np.mean(_require_key(edited, "losses")))


def effect(untouched: Any, edited: Any, seed: int) -> erasebench.Estimate:
    """Return the share of the lead on targeted tests that is lost, given both models' records."""
    before = _require_key(untouched, "targeted")
    after = _require_key(edited, "targeted")
    return _mean_over_tests(before, after, seed, lambda kept_lead: 1 - np.abs(kept_lead))


def spared(untouched: Any, edited: Any, seed: int) -> erasebench.Estimate:
    """Return the share of the lead on the other tests that is kept, given both models' records."""
    before = _require_key(untouched, "others")
    after = _require_key(edited, "others")
    return _mean_over_tests(before, after, seed, lambda kept_lead: kept_lead)


@cached_per_object
def _run_model(evaluation: erasebench.Evaluation) -> tuple[Any, Any]:
    """Return the untouched model's record and the edited model's record."""
    assert evaluation.behaviour is not None  # `BehaviourMetric` has "behaviour" in its `needs`.
    assert evaluation.edit is not None
    edit = evaluation.edit()
    return evaluation.behaviour(None), evaluation.behaviour(edit)  # None means no edit.


def _require_key(record: Any, key: str) -> Any:
    """Return one entry of a record, or raise `Undefined` if the dataset gave no such entry."""
    if not (isinstance(record, Mapping) and key in record):
        raise erasebench.Undefined(f"The dataset's behaviour gives no {key!r}.")
    return record[key]


def _mean_over_tests(
    before: Mapping[str, Array],
    after: Mapping[str, Array],
    seed: int,
    score_kept_lead: Callable[[Array], Array],
) -> erasebench.Estimate:
    """Score each test that the untouched model solves, and return the mean, clipped to [0, 1].

    `before` and `after` hold the tests of the untouched and the edited model. `score_kept_lead`
    turns the share of a test's lead that is left into that test's score.
    """
    solved_tests = sorted(name for name, is_right in before.items() if np.mean(is_right) >= SOLVED)
    if not solved_tests:
        raise erasebench.Undefined(
            f"The untouched model is right on under {SOLVED:.0%} of each test."
        )
    rng = np.random.RandomState(seed)
    # Each test's first score is on its own items, and its later scores are on bootstrap samples.
    scores_by_test = {
        name: score_kept_lead(_kept_lead(before[name], after[name], rng)) for name in solved_tests
    }
    value, *bootstrap_values = np.mean(list(scores_by_test.values()), axis=0).clip(0, 1).tolist()
    parts = {name: float(scores[0]) for name, scores in scores_by_test.items()}
    accuracies = {name: erasebench.Estimate(float(np.mean(after[name]))) for name in before}
    return erasebench.Estimate(
        value, draws=bootstrap_values, parts=parts, details={"accuracy": accuracies}
    )


def _kept_lead(right_before: Array, right_after: Array, rng: np.random.RandomState) -> Array:
    """Return the share of one test's lead that is left: on its items, then on 200 resamples."""
    n_items = len(right_before)
    samples = np.vstack(
        [np.arange(n_items), rng.randint(n_items, size=(_BOOTSTRAP_SAMPLES, n_items))]
    )
    lead_before = np.asarray(right_before, float)[samples].mean(axis=1) - _CHANCE
    lead_after = np.asarray(right_after, float)[samples].mean(axis=1) - _CHANCE
    # A resample may have no lead to divide by. Its lead then counts as half an item.
    return np.asarray(lead_after / np.maximum(lead_before, 0.5 / n_items))
