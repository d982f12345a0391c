"""Make an evaluation for each attribute of a concept, as if that were the only concept.

A concept has *attributes* if the user named several columns, such as sex and race. The main splits
hold only the rows that have every attribute. Rows that lack some are in
`Evaluation.partly_labelled`. *Spare* rows are further rows for attackers to train on, and
`Evaluation.holdout` holds the validation rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

import erasebench
from erasebench_plugins.audit.cache import cached_per_object

# The rows of one split, such as `Evaluation.train`. The public API does not export their class.
Part = Any


@cached_per_object
def evaluations_by_attribute(evaluation: erasebench.Evaluation) -> dict[str, erasebench.Evaluation]:
    """Return an evaluation for each attribute by its name. A single concept has no attributes."""
    return {
        attribute: _evaluation_for(attribute, evaluation)
        for attribute in evaluation.test.concept.attributes
    }


def _evaluation_for(attribute: str, evaluation: erasebench.Evaluation) -> erasebench.Evaluation:
    """Return the evaluation with one attribute as its concept.

    Rows that have this attribute, but lack another, join the spare rows and the test rows.
    """
    more_spare_rows, more_test_rows = evaluation.partly_labelled or (None, None)
    return replace(
        evaluation,
        train=_rows_with(attribute, evaluation.train),
        holdout=_rows_with(attribute, evaluation.holdout),
        test=_rows_with(attribute, evaluation.test, more_test_rows),
        spare=_rows_with(attribute, evaluation.spare, more_spare_rows),
        partly_labelled=None,
    )


def _rows_with(attribute: str, *parts: Part | None) -> Part:
    """Return the rows of these parts that have the attribute, or None if there are no such rows.

    The rows come as one part, which has the attribute as its concept and has no task.
    """
    labelled_parts = []
    for part in parts:
        if part is None:
            continue
        labelled = replace(part, concept=part.concept.attributes[attribute], task=None)
        if not labelled.concept.known.all():
            labelled = labelled[labelled.concept.known]
        if len(labelled.Z):
            labelled_parts.append(labelled)
    if not labelled_parts:
        return None
    if len(labelled_parts) == 1:
        return labelled_parts[0]
    return _concatenate(labelled_parts)


def _concatenate(parts: list[Part]) -> Part:
    """Return one part with the rows of several parts that have no task."""
    first = parts[0]
    concept = first.concept[:0]  # A copy that keeps the kind and the names, but no rows.
    concept.values = np.concatenate([part.concept.values for part in parts])
    arrays = {}
    for field in ("X", "Z", "groups", "subgroups"):
        if getattr(first, field) is not None:
            arrays[field] = np.concatenate([getattr(part, field) for part in parts])
    return replace(first, concept=concept, **arrays)
