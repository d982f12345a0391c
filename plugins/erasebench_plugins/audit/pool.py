"""All rows of an evaluation in one pool, and the views in which attackers meet them."""

from functools import cached_property

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.audit.attacks import Rows, View
from erasebench_plugins.audit.dead_columns import dead_columns
from erasebench_plugins.audit.decoding import decoded
from erasebench_plugins.audit.views import WILD, polar, prepare_attack, prepare_unscaled_attack
from erasebench_plugins.types import Array

_CHECK_ROWS = 4000


class Pool:
    """The rows are those of holdout, spare, train and test, in that order."""

    def __init__(self, evaluation: erasebench.Evaluation) -> None:
        self._evaluation = evaluation
        fresh = [evaluation.holdout, *filter(None, [evaluation.spare])]
        self._labelled = [*fresh, evaluation.train]
        self._Z = np.vstack([part.Z for part in (*self._labelled, evaluation.test)])
        ends = np.cumsum([sum(len(part.Z) for part in fresh), len(evaluation.train.Z)])
        self.fresh, self.own, self.test = np.split(np.arange(len(self._Z)), ends)
        # Vectors that come without their input stand in for it themselves.
        self._is_bare = all(np.array_equal(part.X, part.Z) for part in self._labelled)

    def training_rows(self, rows: Rows) -> Array:
        if rows == "both":  # Fresh rows come last, where attackers take those that they rehearse.
            return np.concatenate([self.own, self.fresh])
        return self.fresh if rows == "fresh" else self.fresh[: len(self.fresh) // 4]

    def check_rows(self, trained_on: Array) -> Array:
        """Return labelled rows that were not trained on: fresh ones, as far as they go."""
        return np.setdiff1d(np.r_[self.fresh, self.own], trained_on)[:_CHECK_ROWS]

    def name_of(self, view: View) -> str:
        """Without the input nothing can be decoded, and rows of unit length take that place."""
        return "unit length" if view == "decoded" and self._is_bare else view

    def attack(
        self, view: View, concept: erasebench.Concept, labelled: Array, unlabelled: Array
    ) -> erasebench.Attack:
        name, evaluation = self.name_of(view), self._evaluation
        given = (concept[labelled], evaluation.seed, evaluation.device)
        if name in ("standardised", "decoded"):
            rows = self._decoded if name == "decoded" else self._Z
            known = rows[labelled]
            dead = dead_columns(known, concept[labelled])
            return prepare_attack(known, rows[unlabelled], *given, left_out=dead)
        rows, lengths = self._polar
        if name == "own axes":
            rows = rows * lengths.clip(max=WILD)[:, None]
        whitens = name == "unit length"
        return prepare_unscaled_attack(rows[labelled], rows[unlabelled], *given, whitens=whitens)

    @cached_property
    def _polar(self) -> tuple[Array, Array]:
        return polar(self._Z, len(self.fresh))

    @cached_property
    def _decoded(self) -> Array:
        inputs = np.vstack([part.X for part in self._labelled])
        return decoded(inputs, self._Z, self._polar, len(self.fresh))


def pooled_concept(evaluation: erasebench.Evaluation) -> erasebench.Concept:
    """Classes are coded in the order in which they occur, so that their names change no number."""
    parts = (evaluation.holdout, evaluation.spare, evaluation.train, evaluation.test)
    values = np.concatenate([part.concept.values for part in parts if part])
    concept = evaluation.test.concept[:0]
    if concept.kind == "categorical":
        values, codes = pd.factorize(values)
        concept.classes = tuple(concept.classes[code] for code in codes)
    concept.values, concept.attributes = values, {}
    return concept
