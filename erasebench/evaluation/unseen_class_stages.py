"""Run a cell that tests an eraser on a class that it never saw, such as a new language.

A cell is one eraser on one dataset with one seed. Here one class is withheld from the train rows.
That class's test rows are then the *queries*, the rows whose nearest neighbours metrics look up.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, with_classes
from erasebench.errors import Unavailable
from erasebench.evaluation.data_summary import DataSummary
from erasebench.evaluation.eraser_stages import EraserStages
from erasebench.evaluation.stages import MethodFields
from erasebench.planning.cell import Cell
from erasebench.protocol.split import Split

# Two classes must be left to fit on.
_FEWEST_CLASSES = 3


class UnseenClassStages(EraserStages):
    """The stages of an eraser that is fitted without one of the concept's classes."""

    split_tags = ("unseen",)

    @classmethod
    def describe(cls, cell: Cell, data: DataSummary | None = None) -> MethodFields:
        """Return an eraser's usual fields, and mark the result as one with a withheld class."""
        fields = super().describe(cell, data)
        fields["withholds_class"] = True
        return fields

    @classmethod
    def require_applicable(cls, cell: Cell, data: DataSummary) -> None:
        """Raise `Unavailable` as for any eraser, and for an oracle with no rule for a new class.

        An oracle is an eraser that must be told each row's class when it erases.
        """
        super().require_applicable(cell, data)
        eraser = cell.method.cls
        if eraser.needs_concept and not eraser.new_class:
            raise Unavailable("It needs each row's class, and has no rule for a new one.")

    @cached_property
    def _unseen_code(self) -> int:
        """The index of the withheld class: the last to appear in the rows, whatever its name."""
        concept = self.loaded.concept
        codes = concept.values[concept.known]
        if not concept.classes or len(np.unique(codes)) < _FEWEST_CLASSES:
            raise Unavailable("It takes three classes to fit without one of them.")
        return int(pd.unique(codes)[-1])

    def _choose_split(self) -> Split:
        """Split the rows as usual, and drop the withheld class from the train rows."""
        split = super()._choose_split()
        is_seen = self.loaded.concept.values[split.train] != self._unseen_code
        return replace(split, train=split.train[is_seen])

    def _data_warnings(self) -> list[str]:
        """Return a sentence that names the withheld class."""
        unseen = self.loaded.concept.classes[self._unseen_code]
        return [f"Fitted without {unseen!r}, whose rows are the queries."]

    def _training_concept(self, rows: Array, *, with_unlabelled: bool) -> tuple[Array, Concept]:
        """Return the rows to fit on and their concept, which does not list the withheld class."""
        rows, concept = super()._training_concept(rows, with_unlabelled=with_unlabelled)
        unseen = self.loaded.concept.classes[self._unseen_code]
        seen = tuple(name for name in concept.classes if name != unseen)
        return rows, with_classes(concept, seen)

    def _select_queries(self, test_concept: Concept) -> Array:
        """Return a mask of the test rows that belong to the withheld class."""
        return np.asarray(test_concept.values == self._unseen_code)
