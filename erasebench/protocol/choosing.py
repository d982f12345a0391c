"""Take the test rows out of a user's data, so that an eraser can be chosen without them.

An audit flatters an eraser that was chosen on the same rows. The data that this module makes does
not hold the test rows at all, so no later step can read them. A third of the others, or the
user's own validation rows, are scored in their place. Under the usual split that is as many rows,
so the intervals are as narrow as the audit's will be.
"""

import copy

import numpy as np

from erasebench.arrays import Array, read_only
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.protocol.split import split_rows, validation_rows
from erasebench.results.result import OWN_DATA


def without_test_rows(data: Data, concept_name: str, seed: int, audit_cap: int | None) -> Data:
    """Return the data without the test rows of this seed, and with a fixed split of the others.

    That split marks the validation rows as the ones to score, and all others as train rows. Every
    seed then takes a third of those for the attackers, as for any data with a fixed split.

    `audit_cap` is the limit on rows under which the test rows will be audited.
    """
    is_test = _test_mask(data, data.concepts[concept_name], seed, audit_cap)
    remaining = _select_rows(data, np.flatnonzero(~is_test))
    concept = remaining.concepts[concept_name]
    is_scored = np.zeros(len(remaining.X), bool)
    is_scored[validation_rows(remaining, concept, seed)] = True
    remaining.splits = np.where(is_scored, "test", "train")
    try:
        split_rows(remaining, concept, OWN_DATA, seed)
    except InputError as error:
        raise InputError(
            f"A choice among erasers sets the {is_test.sum():,} test rows aside, and the other "
            f"rows are too few for it. {error}"
        ) from error
    return remaining


def _test_mask(data: Data, concept: Concept, seed: int, audit_cap: int | None) -> Array:
    """Return a mask of the rows that an audit with this seed may score, and of their groups."""
    if data.splits is not None:
        return np.asarray(data.splits == "test")
    is_test = np.zeros(len(data.X), bool)
    # A cap only thins the test rows, so those without a cap include those under any.
    is_test[split_rows(data, concept, OWN_DATA, seed).test] = True
    # But it changes which rows are tested of those that lack some of the concept's attributes.
    is_test[split_rows(data, concept, OWN_DATA, seed, audit_cap).partial_test] = True
    if data.groups is not None:
        is_test |= np.isin(data.groups, data.groups[is_test])
    return is_test


def _select_rows(data: Data, rows: Array) -> Data:
    """Return a copy of the data that has only these rows."""
    selected = copy.copy(data)
    selected.X = read_only(data.X[rows])
    selected.concepts = {name: concept[rows] for name, concept in data.concepts.items()}
    for name in ("task", "ids", "twins", "groups", "splits", "subgroups"):
        column = getattr(data, name)
        setattr(selected, name, None if column is None else column[rows])
    selected.notes = list(data.notes)
    return selected
