"""What a model can still do once an eraser edits its states."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import erasebench
from erasebench_plugins.audit.memo import shared
from erasebench_plugins.types import Array

#: A test counts if the untouched model is right this often. Chance is a half.
SOLVED = 0.7
_DRAWS = 200
Answers = Mapping[str, Array]


class BehaviourMetric(erasebench.Metric):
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
        return effect(*_outcomes(evaluation), evaluation.seed)


class Spared(BehaviourMetric):
    """How much of the model's lead over chance is left, on tests that do not need the concept."""

    name = "spared"
    heading = "Spared"

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        return spared(*_outcomes(evaluation), evaluation.seed)


class Loss(BehaviourMetric):
    """The edited model's loss on running text, in nats for each token."""

    name = "loss"
    heading = "Loss"
    higher_is_better = False

    def score(self, evaluation: erasebench.Evaluation) -> float:
        return float(np.mean(_part(_outcomes(evaluation)[1], "losses")))


@shared
def _outcomes(evaluation: erasebench.Evaluation) -> tuple[Any, Any]:
    """Untouched, and edited."""
    assert evaluation.behaviour is not None  # `needs` sees to that.
    assert evaluation.edit is not None
    edit = evaluation.edit()
    return evaluation.behaviour(None), evaluation.behaviour(edit)


def effect(untouched: Any, edited: Any, seed: int) -> erasebench.Estimate:
    tests = _part(untouched, "targeted"), _part(edited, "targeted")
    return _over_tests(*tests, seed, lambda share: 1 - np.abs(share))


def spared(untouched: Any, edited: Any, seed: int) -> erasebench.Estimate:
    return _over_tests(_part(untouched, "others"), _part(edited, "others"), seed, np.positive)


def _part(outcome: Any, key: str) -> Any:
    if not (isinstance(outcome, Mapping) and key in outcome):
        raise erasebench.Undefined(f"The dataset's behaviour gives no {key!r}.")
    return outcome[key]


def _over_tests(
    before: Answers, after: Answers, seed: int, of_share: Callable[[Array], Array]
) -> erasebench.Estimate:
    """`of_share` gets the share of the lead that is left. Draws resample each test's items."""
    rng, figures = np.random.RandomState(seed), {}
    for name in sorted(name for name, right in before.items() if np.mean(right) >= SOLVED):
        was, now = (np.asarray(each[name], float) for each in (before, after))
        rows = np.vstack([np.arange(len(was)), rng.randint(len(was), size=(_DRAWS, len(was)))])
        lead = np.maximum(was[rows].mean(axis=1) - 0.5, 0.5 / len(was))
        figures[name] = of_share((now[rows].mean(axis=1) - 0.5) / lead)
    if not figures:
        raise erasebench.Undefined(
            f"The untouched model is right on under {SOLVED:.0%} of each test."
        )
    value, *draws = np.mean([*figures.values()], axis=0).clip(0, 1).tolist()
    accuracies = {name: erasebench.Estimate(float(np.mean(after[name]))) for name in before}
    parts = {name: float(each[0]) for name, each in figures.items()}
    return erasebench.Estimate(value, draws=draws, parts=parts, details={"accuracy": accuracies})
