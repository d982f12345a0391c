"""All rows of an evaluation in one pool, and the views in which attackers meet them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.audit.decoding import decoded
from erasebench_plugins.audit.views import (
    WILD,
    polar,
    prepare_attack,
    prepare_unscaled_attack,
    without_wild_values,
)
from erasebench_plugins.types import Array

STANDARDISED, DECODED = "standardised", "decoded"


class Pool:
    """The rows are those of holdout, spare, train and test, in that order."""

    def __init__(self, evaluation: erasebench.Evaluation) -> None:
        self._evaluation = evaluation
        fresh = [evaluation.holdout, *filter(None, [evaluation.spare])]
        self._labelled = [*fresh, evaluation.train]
        self._Z = np.vstack([part.Z for part in (*self._labelled, evaluation.test)])
        ends = np.cumsum([sum(len(part.Z) for part in fresh), len(evaluation.train.Z)])
        self.fresh, self.own, self.test = np.split(np.arange(len(self._Z)), ends)
        self.concept = pooled_concept(evaluation)
        # Vectors that come without their input stand in for it themselves.
        self.is_bare = all(np.array_equal(part.X, part.Z) for part in self._labelled)
        self.views = [e for e in evaluation.protocol.views if e != DECODED or not self.is_bare]

    def attack(
        self, view: str, labelled: Array, unlabelled: Array, many_rows: int = 0
    ) -> erasebench.Attack:
        rows, seed, device = self._rows(view), self._evaluation.seed, self._evaluation.device
        prepare = prepare_attack if view in (STANDARDISED, DECODED) else prepare_unscaled_attack
        if many_rows and prepare is prepare_attack:
            vars(self).pop("_polar", None)  # A second round needs its memory more.
        attack = prepare(rows[labelled], rows[unlabelled], self.concept[labelled], seed, device)
        return replace(attack, many_rows=many_rows)

    def _rows(self, view: str) -> Array:
        if view in (STANDARDISED, DECODED):
            return self._decoded if view == DECODED else self._Z
        directions, lengths = self._polar
        return directions if view == "unit length" else directions * lengths.clip(max=WILD)[:, None]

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
    concept.values = values if concept.classes else without_wild_values(values)
    return concept
