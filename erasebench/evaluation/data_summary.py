"""The few facts about a cell's data that are needed to tell whether its result is stored.

A cell is one method on one dataset with one seed. The *guessing level* is the chance level of a
probe, which is a model that is trained to predict the concept.
"""

import numpy as np
from pydantic import BaseModel

from erasebench.contracts.concept import Concept
from erasebench.results.result import DataRecord

# Classes count as balanced if the largest one's share exceeds an equal share by less than this.
_BALANCE_TOLERANCE = 0.01


class DataSummary(BaseModel):
    """A small description of a cell's data and split, which can stand in for the arrays."""

    #: The description that goes into the cell's result.
    record: DataRecord
    #: The hash of everything that the method sees of the data.
    key: str
    #: The kind of the task labels, or None if the dataset has no task.
    task_kind: str | None
    #: Whether the dataset has further word vectors, on which word similarity is scored.
    has_vocabulary: bool
    #: Whether the dataset marks rows that are versions of one item, and differ only in the concept.
    has_twins: bool = False
    #: A paper's numbers for this dataset, by the method's name and then by the metric's label.
    published: dict[str, dict[str, float]]
    #: For a finder's cell, the share of the train rows in each group, such as "gender/female".
    group_shares: dict[str, float]


def guessing_level(concept: Concept) -> float:
    """Return the chance level: what a probe scores without looking at the vectors.

    For classes it is the accuracy of always predicting the largest class. For numbers it is the
    mean squared error of always predicting the mean.
    """
    values = concept.values[concept.known]
    if concept.kind == "categorical":
        return float(np.bincount(values).max() / len(values))
    return float(values.var(axis=0).mean())


def guessing_notes(concept: Concept) -> list[str]:
    """Return a list with a note on the chance level. It is empty if the classes are balanced."""
    level = guessing_level(concept)
    if concept.kind != "categorical":
        return [f"Guessing the mean has an MSE of {level:.3g}; a probe above that has only failed."]
    if level < 1 / len(concept.classes) + _BALANCE_TOLERANCE:
        return []
    return [f"Guessing the largest class is right for {level:.1%} of rows."]
