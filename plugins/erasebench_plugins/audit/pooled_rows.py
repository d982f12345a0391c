"""Stack all rows of an evaluation into one matrix, and prepare attacks on subsets of it.

The *pooled order* is: the validation rows (`Evaluation.holdout`), the spare rows, the train rows
and the test rows. Spare rows are those that a cap on the splits kept from the eraser, so it never
saw the first two sets. Attackers may train on all but the test rows.

`X` is the eraser's input, and `Z` is its output. A *view* is a form in which attackers get `Z`,
such as standardised, or decoded back into an estimate of `X`.
"""

from functools import cached_property

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.audit.attacks import TrainingSet, View
from erasebench_plugins.audit.dead_columns import dead_columns
from erasebench_plugins.audit.decoder import decode
from erasebench_plugins.audit.views import (
    WILD_FACTOR,
    PolarRows,
    prepare_attack,
    prepare_common_scale_attack,
    to_polar,
)
from erasebench_plugins.types import Array

_MOST_CHECK_ROWS = 4000


class PooledRows:
    """The erased vectors of an evaluation, in the pooled order.

    Attributes:
        never_seen: the row numbers of the validation and spare rows.
        train: the row numbers of the rows that the eraser was fitted on.
        test: the row numbers of the test rows.
    """

    def __init__(self, evaluation: erasebench.Evaluation) -> None:
        self._evaluation = evaluation
        never_seen_parts = [evaluation.holdout]
        if evaluation.spare is not None:
            never_seen_parts.append(evaluation.spare)
        self._labelled_parts = [*never_seen_parts, evaluation.train]
        self._Z = np.vstack([part.Z for part in (*self._labelled_parts, evaluation.test)])

        n_never_seen = sum(len(part.Z) for part in never_seen_parts)
        boundaries = [n_never_seen, n_never_seen + len(evaluation.train.Z)]
        self.never_seen, self.train, self.test = np.split(np.arange(len(self._Z)), boundaries)
        # Vectors that are audited without their input are given as both X and Z.
        self._lacks_input = all(np.array_equal(part.X, part.Z) for part in self._labelled_parts)

    def training_rows(self, training_set: TrainingSet) -> Array:
        """Return the row numbers of one of the three sets that attackers train on.

        "fresh" is the rows that the eraser never saw, "both" adds the train rows, and "few" is the
        first quarter of "fresh".
        """
        if training_set == "both":
            # Attackers judge their models on the last rows, which the eraser should not have seen.
            return np.concatenate([self.train, self.never_seen])
        if training_set == "fresh":
            return self.never_seen
        return self.never_seen[: len(self.never_seen) // 4]

    def check_rows(self, training_rows: Array) -> Array:
        """Return labelled rows outside `training_rows`, on which a test score can be confirmed.

        Rows that the eraser never saw are taken first.
        """
        labelled_rows = np.concatenate([self.never_seen, self.train])
        return np.setdiff1d(labelled_rows, training_rows)[:_MOST_CHECK_ROWS]

    def actual_view(self, view: View) -> str:
        """Return the name of the view that attackers get when the list of attacks names `view`.

        Without the input nothing can be decoded, so rows of unit length replace the decoded view.
        """
        if view == "decoded" and self._lacks_input:
            return "unit length"
        return view

    def prepare(
        self, view: View, concept: erasebench.Concept, labelled_rows: Array, unlabelled_rows: Array
    ) -> erasebench.Attack:
        """Return an attack in one view, with these rows to learn from and these rows to guess.

        `concept` has a label for every pooled row. The attack gets only the labels of
        `labelled_rows`. Both `labelled_rows` and `unlabelled_rows` are row numbers.
        """
        view_name = self.actual_view(view)
        labels = concept[labelled_rows]
        seed = self._evaluation.seed
        device = self._evaluation.device

        if view_name in ("standardised", "decoded"):
            vectors = self._decoded if view_name == "decoded" else self._Z
            labelled = vectors[labelled_rows]
            dead = dead_columns(labelled, labels)
            return prepare_attack(
                labelled, vectors[unlabelled_rows], labels, seed, device, ignored_columns=dead
            )

        # The other two views keep one scale for all columns. "unit length" drops the rows' lengths,
        # and "own axes" only caps those of outliers.
        vectors = self._polar.directions
        if view_name == "own axes":
            vectors = vectors * self._polar.lengths.clip(max=WILD_FACTOR)[:, None]
        return prepare_common_scale_attack(
            vectors[labelled_rows],
            vectors[unlabelled_rows],
            labels,
            seed,
            device,
            whiten=view_name == "unit length",
        )

    @cached_property
    def _polar(self) -> PolarRows:
        """Each row's direction and distance from the centre of the rows the eraser never saw."""
        return to_polar(self._Z, n_reference=len(self.never_seen))

    @cached_property
    def _decoded(self) -> Array:
        """Each row's input, as far as a regression recovers it from the eraser's output."""
        inputs = np.vstack([part.X for part in self._labelled_parts])
        return decode(inputs, self._Z, self._polar, n_never_seen=len(self.never_seen))


def pooled_concept(evaluation: erasebench.Evaluation) -> erasebench.Concept:
    """Return the concept of all rows in the pooled order, without its separate attributes.

    *Attributes* are the columns of a concept that combines several, such as sex and race. Classes
    are coded in the order in which they occur, so that renaming them changes no result.
    """
    parts = (evaluation.holdout, evaluation.spare, evaluation.train, evaluation.test)
    values = np.concatenate([part.concept.values for part in parts if part is not None])
    concept = evaluation.test.concept[:0]  # A copy that keeps the kind and the names, but no rows.
    if concept.kind == "categorical":
        values, old_codes = pd.factorize(values)
        concept.classes = tuple(concept.classes[code] for code in old_codes)
    concept.values = values
    concept.attributes = {}
    return concept
