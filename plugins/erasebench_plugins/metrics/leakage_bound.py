"""An upper bound on leakage, from counting the test rows whose outputs are exactly equal.

The bound is the leakage that is *counted* on the test rows, plus a *slack* for their being only a
sample. A concept has *attributes* if the user named several columns, such as sex and race.

Several bounds are combined by taking the highest. That needs no correction for their number: the
highest bound is wrong only if the bound of the part that truly leaks most is wrong.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

import erasebench
from erasebench_plugins.audit.attributes import Part, evaluations_by_attribute
from erasebench_plugins.metrics.bounds.assumptions import new_test_rows, output_depends_on_batch
from erasebench_plugins.metrics.bounds.counting import (
    LabelledRows,
    bound_by_counting,
    number_equal_rows,
)
from erasebench_plugins.types import Array

# A higher bound is of no use to anyone. It is given as 1, which saves checking its assumptions.
_HIGHEST_USEFUL_BOUND = 0.9
_QUARTILES = (0.25, 0.5, 0.75)


class LeakageBound(erasebench.Metric):
    """A 95% upper bound on the leakage that any attacker can reach, with any number of labels.

    It counts how each class uses each distinct output, so it is low only if the outputs take few
    values. Otherwise it is 1, which says nothing. For a number, it bounds how well the number's
    quartile can be read, and not R².
    """

    name = "leakage-bound"
    heading = "Bound"
    higher_is_better = False
    checks_wild_rows = True

    def score(self, evaluation: erasebench.Evaluation) -> erasebench.Estimate:
        """Return the highest bound of the concept and its attributes. Its floor is its slack."""
        combined = _bound_one_concept(evaluation)
        by_attribute = {
            name: _bound_one_concept(attribute_evaluation)
            for name, attribute_evaluation in evaluations_by_attribute(evaluation).items()
        }
        if not by_attribute:
            return combined
        details = {"attribute": by_attribute, "combination": {"": combined}}
        return replace(_highest([combined, *by_attribute.values()]), details=details)


def _bound_one_concept(evaluation: erasebench.Evaluation) -> erasebench.Estimate:
    """Return the bound for the concept as a whole. Its source says what it rests on."""
    test = evaluation.test
    bound = _bound_on_rows(evaluation, test)
    if bound.value > _HIGHEST_USEFUL_BOUND:
        return replace(bound, value=1.0)
    if output_depends_on_batch(evaluation):
        return replace(bound, value=1.0, source="a row's exact output changes with its batch")

    is_new = new_test_rows(test, seen=[evaluation.train, evaluation.holdout])
    if is_new.all():
        return bound
    if not is_new.any():
        return replace(bound, value=1.0, source="every test row repeats an earlier row or group")
    # Repeated rows may be an accident of the file, or as common in new data. Both must be covered.
    on_new_rows = _bound_on_rows(evaluation, test[is_new])
    source = f"{on_new_rows.source} that repeat no earlier row or group"
    bound = _highest([bound, replace(on_new_rows, source=source)])
    return replace(bound, value=1.0) if bound.value > _HIGHEST_USEFUL_BOUND else bound


def _bound_on_rows(evaluation: erasebench.Evaluation, test: Part) -> erasebench.Estimate:
    """Return the bound that some of the evaluation's test rows give, which may exceed 1."""
    others = [part for part in (evaluation.train, evaluation.holdout, evaluation.spare) if part]
    other_values = np.concatenate([part.concept.values for part in others])
    other_groups = None
    if test.groups is not None:
        other_groups = np.concatenate([part.groups for part in others])

    if test.concept.kind == "categorical":
        divisions = [(test.concept.values, other_values)]
    else:
        divisions = list(_divisions_by_quartile(test.concept.values, other_values))
    if not divisions:
        raise erasebench.Undefined("The concept varies only in the test rows, so it has no bound.")
    outputs = number_equal_rows(test.Z)
    bound = _highest(
        bound_by_counting(
            outputs,
            LabelledRows(test_classes, test.groups),
            LabelledRows(other_classes, other_groups),
        )
        for test_classes, other_classes in divisions
    )
    source = f"{outputs.max() + 1:,} distinct outputs among {len(outputs):,} test rows"
    return replace(bound, source=source)


def _divisions_by_quartile(
    test_values: Array, other_values: Array
) -> Iterator[tuple[Array, Array]]:
    """Yield ways to divide numbers into classes, as the classes of the test rows and the others.

    Each dimension is divided into its quarters, and into two at each quartile. Quarters alone would
    understate a leak: an output that reveals the upper half exactly leaks only 1/3 of them.
    """
    test_columns = test_values.reshape(len(test_values), -1).T
    other_columns = other_values.reshape(len(other_values), -1).T
    for test_column, other_column in zip(test_columns, other_columns, strict=True):
        edges = _quartiles(other_column)
        if not len(edges):
            continue
        yield np.searchsorted(edges, test_column), np.searchsorted(edges, other_column)
        for edge in edges:
            yield (test_column > edge).astype(int), (other_column > edge).astype(int)


def _quartiles(values: Array) -> Array:
    """Return the distinct quartiles, each with some value above it. A constant has none."""
    below_highest = values[values < values.max()]
    if not len(below_highest):
        return np.asarray(below_highest)
    quartiles = np.quantile(values, _QUARTILES, method="lower")
    return np.unique(np.minimum(quartiles, below_highest.max()))


def _highest(bounds: Iterable[erasebench.Estimate]) -> erasebench.Estimate:
    """Return the highest of some bounds, or the first of those that tie."""
    return max(bounds, key=lambda bound: bound.value)
