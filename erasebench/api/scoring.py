"""Leakage as a scikit-learn scorer."""

from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from erasebench.api.computing import audit
from erasebench.contracts.eraser import Eraser
from erasebench.contracts.frames import column_names
from erasebench.errors import InputError
from erasebench.log import diverted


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
        if X is None:
            return LeakageScorer(estimator if concept is None else concept)
        steps = _up_to_the_eraser(estimator)
        given = (self._concept, concept, steps[-1]._concept_column)
        labels = _labels(next((each for each in given if each is not None), None), X)
        for step in steps:
            is_oracle = getattr(step, "needs_concept", False)
            X = step.transform(X, **({"concept": labels} if is_oracle else {}))
        with diverted():
            found = audit(X, labels, kind=steps[-1].concept_kind_)
        if found.leakage is None:
            raise InputError("Too few rows are scored to tell leakage. Use fewer folds.")
        return -found.leakage

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="leakage_scorer")
        request.score.add_request(param="concept", alias=True)
        return request

    def __repr__(self) -> str:
        return "leakage_scorer"


def _up_to_the_eraser(estimator: Any) -> list[Any]:
    steps = _steps(estimator)
    while steps and not isinstance(steps[-1], Eraser):
        steps.pop()
    if not steps:
        raise InputError("leakage_scorer needs an eraser, or a Pipeline that has one as a step.")
    return steps


def _steps(estimator: Any) -> list[Any]:
    if isinstance(estimator, Pipeline):
        return [each for _, step in estimator.steps for each in _steps(step)]
    return [] if estimator is None or isinstance(estimator, str) else [estimator]


def _labels(concept: Any, X: Any) -> Any:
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
