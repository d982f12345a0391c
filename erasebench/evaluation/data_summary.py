"""The few facts about a cell's data that are needed to tell whether its result is stored."""

import numpy as np
from pydantic import BaseModel

from erasebench.contracts.concept import Concept
from erasebench.results.result import DataRecord

# Classes count as balanced if the largest has less than this much more than an equal share.
_BALANCE_TOLERANCE = 0.01


class DataSummary(BaseModel):
    """A small description of a cell's data and split, which can stand in for the arrays."""

    #: The description that goes into the cell's result.
    record: DataRecord
    #: The hash of everything that the method sees of the data.
    key: str
    #: The kind of the task labels, or None if the dataset has no task.
    task_kind: str | None
    has_vocabulary: bool
    has_twins: bool = False
    #: A paper's numbers for this dataset, by the method's name and then by the metric's label.
    published: dict[str, dict[str, float]]
    #: For a finder's cell, each identity group's share of the train rows.
    group_shares: dict[str, float]


def guessing_level(concept: Concept) -> float:
    """Return what a probe scores without looking at the vectors.

    That is the accuracy of the largest class, or the mean squared error of the mean.
    """
    values = concept.values[concept.known]
    if concept.kind == "categorical":
        return float(np.bincount(values).max() / len(values))
    return float(values.var(axis=0).mean())


def guessing_notes(concept: Concept) -> list[str]:
    """Return a note on the score of blind guessing, or no note if the classes are balanced."""
    level = guessing_level(concept)
    if concept.kind != "categorical":
        return [f"Guessing the mean has an MSE of {level:.3g}; a probe above that has only failed."]
    if level < 1 / len(concept.classes) + _BALANCE_TOLERANCE:
        return []
    return [f"Guessing the largest class is right for {level:.1%} of rows."]
