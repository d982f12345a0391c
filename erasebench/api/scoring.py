"""Leakage as a scikit-learn scorer, for cross-validation and grid search."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from erasebench.api.own_data import audit
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.frames import column_names
from erasebench.contracts.input_record import input_record
from erasebench.errors import InputError
from erasebench.log import divert_notes


class LeakageScorer:
    """Minus the leakage of an eraser's output on the scored rows, so that higher is better.

    Give `scoring=leakage_scorer`, or `leakage_scorer(concept="column")`. In a pipeline it audits
    the output of the last eraser. The concept is the one given here, as a column of X or a Series
    with X's index; or else the one that metadata routing passes on, or the eraser's own column.
    """

    def __init__(self, concept: Any = None) -> None:
        self._concept = concept

    def __call__(
        self, estimator: Any = None, X: Any = None, y: Any = None, *, concept: Any = None
    ) -> Any:
        """Score a fitted estimator on the rows `X`. Without rows, return a scorer of a concept."""
        if X is None:
            # The call was leakage_scorer("column"), or leakage_scorer(concept="column").
            return LeakageScorer(estimator if concept is None else concept)
        steps = _steps_up_to_the_eraser(estimator)
        eraser = steps[-1]
        if self._concept is not None:
            concept = self._concept
        elif concept is None:
            concept = input_record(eraser).concept_column
        labels = _labels_of_rows(concept, X)

        for step in steps:
            if getattr(step, "needs_concept", False):
                X = step.transform(X, concept=labels)
            else:
                X = step.transform(X)
        with divert_notes():  # The audit's notes would be printed for every fold.
            leakage = audit(X, labels, kind=eraser.concept_kind_).leakage
        if leakage is None:
            raise InputError("Too few rows are scored to tell leakage. Use fewer folds.")
        return -leakage

    def get_metadata_routing(self) -> Any:
        """Ask scikit-learn's metadata routing to pass on the scored rows' `concept`."""
        request = MetadataRequest(owner="leakage_scorer")
        request.score.add_request(param="concept", alias=True)
        return request

    def __repr__(self) -> str:
        return "leakage_scorer"


def _steps_up_to_the_eraser(estimator: Any) -> list[Any]:
    """Return the estimator's steps, from the first to its last eraser."""
    steps = _flat_steps(estimator)
    while steps and not isinstance(steps[-1], Eraser):
        steps.pop()
    if not steps:
        raise InputError("leakage_scorer needs an eraser, or a Pipeline that has one as a step.")
    return steps


def _flat_steps(estimator: Any) -> list[Any]:
    """Return the steps of a pipeline and of those within it. Any other estimator is one step."""
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _flat_steps(step)]
    if estimator is None or isinstance(estimator, str):  # A step that is "passthrough".
        return []
    return [estimator]


def _labels_of_rows(concept: Any, X: Any) -> Any:
    """Return the concept of each row of `X`, from a column's name, a pandas object or an array."""
    if isinstance(concept, str) and concept in (column_names(X) or ()):
        return X[concept]
    if isinstance(concept, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame):
        return concept if concept.index.equals(X.index) else concept.loc[X.index]
    if concept is None or isinstance(concept, str) or len(concept) != X.shape[0]:
        raise InputError(
            "leakage_scorer needs the concept of the rows that it scores. Keep it as a column of X "
            "and fit with concept='column'; or call sklearn.set_config(enable_metadata_routing="
            "True), and fit with concept=labels."
        )
    return concept


leakage_scorer = LeakageScorer()
