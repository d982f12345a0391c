"""Sort the test rows into the groups that fairness and search measures compare.

The groups are a concept's classes, or the quarters of a number. An *attribute* is one of several
columns that the user named as the concept.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

import erasebench
from erasebench_plugins.types import Array

_QUARTERS = 4


class Grouping(NamedTuple):
    """One way to sort rows into groups."""

    #: For each row, an index into `names`.
    codes: Array
    names: list[str]


def groupings_by_attribute(concept: erasebench.Concept) -> dict[str, list[Grouping]]:
    """Return each attribute's groupings. A concept without attributes has the empty name.

    There is one grouping for classes or for a number, and one for each dimension of a vector. All
    rows must have the concept, as the test rows do.
    """
    attributes = concept.attributes or {"": concept}
    return {name: _groupings_of(attribute) for name, attribute in attributes.items()}


def grouping_notes(concept: erasebench.Concept) -> list[str]:
    """Return a sentence on how numbers are sorted into groups, if the concept holds any."""
    attributes = concept.attributes or {"": concept}
    if all(attribute.kind == "categorical" for attribute in attributes.values()):
        return []
    return ["Gaps and own-class results take the quarters of a number as its groups."]


def _groupings_of(concept: erasebench.Concept) -> list[Grouping]:
    """Return the groupings of one attribute. Each has only the groups that some row is in."""
    if concept.kind == "categorical":
        present, codes = np.unique(concept.values, return_inverse=True)
        return [Grouping(codes, [str(concept.classes[code]) for code in present])]
    if concept.kind == "continuous":
        return [_quarters(concept.values, prefix="")]
    return [
        _quarters(values, prefix=f"{dimension} ")
        for dimension, values in zip(concept.dimensions, concept.values.T, strict=True)
    ]


def _quarters(values: Array, prefix: str) -> Grouping:
    """Cut numbers into up to four ranges of like size, named as in "18 to 27" after the prefix."""
    # Equal values share their middle rank, and so stay together.
    positions = (rankdata(values) - 0.5) / len(values)
    _, codes = np.unique((_QUARTERS * positions).astype(int), return_inverse=True)
    names = []
    for code in range(codes.max() + 1):
        members = values[codes == code]
        low, high = members.min(), members.max()
        names.append(f"{prefix}{low:g}" if low == high else f"{prefix}{low:g} to {high:g}")
    return Grouping(codes, names)
