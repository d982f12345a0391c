"""Divide a dataset's rows into train, validation and test.

An eraser is fitted on the train rows. Attackers also train on the validation rows, which the
eraser never sees. The test rows are only scored. Rows are sorted by *stratum*, which is their
class or the decile of their number, and then dealt out in turn like cards, so that every split
gets its share of each stratum. Rows of one *group*, such as one speaker, stay together.

A concept may consist of several *attributes*, such as sex and race. A row that has a label for only
some of them is *partial*. The *audit* is the measurement of leakage by the attackers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, recode_by_first_occurrence, require_variation
from erasebench.contracts.dataset import SPLITS, Data
from erasebench.errors import InputError
from erasebench.protocol.seeds import derive_seed
from erasebench.results.result import OWN_DATA

#: However low the limit on an eraser's rows, the audit gets up to this many.
AUDIT_ROWS = 60_000

# Indices into `SPLITS`, the names that data may give its rows. "holdout" there means validation.
_TRAIN, _VALIDATION, _TEST = range(3)
# One round of dealing gives 50% to train, and 25% each to validation and test.
_FULL_ROUND = np.array([_TRAIN, _TEST, _TRAIN, _VALIDATION])
# If the test rows are given, the others are dealt 2:1 to train and validation.
_ROUND_WITHOUT_TEST = np.array([_TRAIN, _VALIDATION, _TRAIN])
_FEWEST_ROWS = 2
_PART_NAMES = ("train", "validation", "test")


def _no_rows() -> Array:
    """Return an empty array of row numbers."""
    return np.empty(0, int)


@dataclass(frozen=True)
class Split:
    """The row numbers of each part, in shuffled order. Iterating gives train, validation, test."""

    train: Array
    validation: Array
    test: Array
    #: Rows that a limit keeps from the eraser. Only attackers train on them.
    spare: Array = field(default_factory=_no_rows)
    #: Rows that have some of the concept's attributes, but not all. The audits of those attributes
    #: train on `partial`, and are tested on `partial_test`.
    partial: Array = field(default_factory=_no_rows)
    partial_test: Array = field(default_factory=_no_rows)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train, self.validation, self.test))

    @property
    def parts(self) -> tuple[Array, ...]:
        """All six sets of row numbers, in the order of the fields."""
        return (self.train, self.validation, self.test, self.spare, self.partial, self.partial_test)

    @property
    def rows(self) -> Array:
        """The row numbers of all six parts, one part after the other."""
        return np.concatenate(self.parts)

    def without_spare_rows(self) -> "Split":
        """Return this split without the rows on which only attackers train."""
        return replace(self, spare=_no_rows())

    def without_partial_rows(self) -> "Split":
        """Return this split without the rows that lack some of the concept's attributes."""
        return replace(self, partial=_no_rows(), partial_test=_no_rows())


def split_rows(
    data: Data,
    concept: Concept,
    dataset: str,
    seed: int,
    max_rows: int | None = None,
    *,
    is_tuning: bool = False,
) -> Split:
    """Return a split that is stratified by the concept, and depends only on the dataset and seed.

    Rows with no concept are left out.

    Args:
        data: The vectors, with any groups and fixed splits.
        concept: The labels to stratify by.
        dataset: The dataset's name, from which the random order is seeded, or `OWN_DATA` for a
            user's own file.
        seed: The run's seed. It changes the test rows only for a user's own file.
        max_rows: Shrinks train and validation as if the data had only this many rows. The rows
            that this cuts off become spare rows.
        is_tuning: Splits the train and validation rows three ways again, and uses no test row.
    """
    rng = _generator(dataset, seed)
    rows = np.flatnonzero(concept.known)
    require_variation(concept[rows])
    if dataset == OWN_DATA and data.splits is not None:
        rows = _sort_by_content(rows, data.X, concept)
    concept = recode_by_first_occurrence(concept, rows)
    if dataset == OWN_DATA:
        # For a user, a new seed is the way to get test rows that no earlier choice has seen.
        uncapped = _deal_rows(rows, data, concept, data.splits, rng)
    else:
        uncapped = _deal_around_fixed_test_rows(rows, data, concept, dataset, rng)

    split = _cap_and_shuffle(uncapped, len(rows), max_rows, data, concept, rng)
    split = _add_partial_rows(split, data, concept, uncapped.test, rng)
    if is_tuning:
        inner = _split_for_tuning(split, data, concept)
        split = replace(inner, spare=split.spare, partial=split.partial)
    return replace(
        split,
        spare=_drop_groups_of(split.test, split.spare, data.groups),
        partial=_drop_groups_of(split.test, split.partial, data.groups),
    )


def validation_rows(data: Data, concept: Concept, seed: int) -> Array:
    """Return the validation rows of a user's data that has no test rows.

    They are those that its `splits` name, or else a third of the rows that have any label.
    """
    rows = np.flatnonzero(concept.known)
    if data.splits is not None:
        is_named = data.splits == SPLITS[_VALIDATION]
        if is_named[rows].any():
            return np.flatnonzero(is_named)
        rows = _sort_by_content(rows, data.X, concept)
    rng = _generator(OWN_DATA, seed)
    rows = _sort_by_stratum(rng.permutation(rows), recode_by_first_occurrence(concept, rows))
    rows = np.r_[rows, rng.permutation(np.flatnonzero(concept.partly_known))]
    codes = _deal(rows, _ROUND_WITHOUT_TEST, data.groups, rng)
    return np.asarray(rows[codes == _VALIDATION])


def _generator(dataset: str, seed: int) -> np.random.Generator:
    """Return the random generator for a dataset's split with this seed."""
    return np.random.default_rng(derive_seed("split", dataset, seed))


def _sort_by_content(rows: Array, X: Array, concept: Concept) -> Array:
    """Sort rows by their labels and vectors, so that their order in the file changes no result."""
    vectors = X[rows].astype(np.float64)
    vectors /= np.maximum(np.abs(vectors).max(axis=0), 1e-300)  # 1e-300 avoids 0 / 0.
    # The projection on a fixed random direction gives each vector one number to sort by.
    direction = np.random.RandomState(0).uniform(size=X.shape[1])
    projections = np.einsum("ij,j->i", vectors, direction)
    labels = concept.values[rows]
    if concept.kind == "categorical":
        # A class is sorted by its mean projection, since its name must not matter either.
        class_means = np.bincount(labels, projections) / np.maximum(np.bincount(labels), 1)
        labels = class_means[labels]
    return rows[np.lexsort([projections, *labels.reshape(len(rows), -1).T])]


def _deal_rows(
    rows: Array, data: Data, concept: Concept, given: Array | None, rng: np.random.Generator
) -> Split:
    """Divide the rows into train, validation and test, each sorted by stratum.

    `given` may name the split of every row of the data. If it names no validation rows, they are
    taken from its train rows.
    """
    rows = _sort_by_stratum(rng.permutation(rows), concept)
    if given is None:
        codes = _deal(rows, _FULL_ROUND, data.groups, rng)
    else:
        # Turn each row's name of a split into that name's index in `SPLITS`.
        codes = (given[rows, None] == np.array(SPLITS)).argmax(axis=1)
        if _VALIDATION not in codes:
            is_train = codes == _TRAIN
            codes[is_train] = _deal(rows[is_train], _ROUND_WITHOUT_TEST, data.groups, rng)
    return Split(rows[codes == _TRAIN], rows[codes == _VALIDATION], rows[codes == _TEST])


def _deal_around_fixed_test_rows(
    rows: Array, data: Data, concept: Concept, dataset: str, rng: np.random.Generator
) -> Split:
    """Divide the rows as `_deal_rows` does, but always with the test rows of seed 0.

    Tuning with one seed then never sees the test rows of another.
    """
    test = _deal_rows(rows, data, concept, data.splits, _generator(dataset, seed=0)).test
    given = data.splits
    if given is None:
        given = np.where(np.isin(np.arange(len(concept)), test), "test", "train")
    return replace(_deal_rows(rows, data, concept, given, rng), test=test)


def _cap_and_shuffle(
    uncapped: Split,
    n_rows: int,
    max_rows: int | None,
    data: Data,
    concept: Concept,
    rng: np.random.Generator,
) -> Split:
    """Thin all parts to the audit's limit, then train and validation to `max_rows`, and shuffle.

    Each limit is a number of rows for the whole dataset. A part keeps the share limit / `n_rows` of
    its rows, where `n_rows` counts the labelled rows. The rows that only the second step cuts off
    become the spare rows.
    """
    eraser_limit = max_rows or n_rows
    audit_limit = max(eraser_limit, AUDIT_ROWS)
    groups = data.groups if data.whole_groups else None
    audited = Split(*(_thin(part, audit_limit / n_rows, groups) for part in uncapped))

    share = eraser_limit / min(n_rows, audit_limit)
    parts = [
        _thin(audited.train, share, groups),
        _thin(audited.validation, share, groups),
        audited.test,
    ]
    _require_enough_rows(parts, has_groups=data.groups is not None)
    if concept.kind == "categorical" and data.splits is None:
        _require_every_class(parts, concept)
    split = Split(*(rng.permutation(part) for part in parts))

    available = audited.rows
    cut_off = available[~np.isin(available, split.rows)]
    return replace(split, spare=rng.permutation(cut_off))


def _add_partial_rows(
    split: Split, data: Data, concept: Concept, test: Array, rng: np.random.Generator
) -> Split:
    """Add the rows that lack only some of the concept's attributes.

    They are divided as the other rows were. If such a row's group has fully labelled rows, the row
    follows them: it is a test row if the group occurs in `test`, the test rows before any limit.
    """
    rows = rng.permutation(np.flatnonzero(concept.partly_known))[:AUDIT_ROWS]
    if len(rows) == 0:
        return split
    if data.splits is not None:
        is_test = data.splits[rows] == "test"
    else:
        is_test = _deal(rows, _FULL_ROUND, data.groups, rng) == _TEST
        if data.groups is not None:
            has_dealt_group = np.isin(data.groups[rows], data.groups[concept.known])
            dealt_groups = data.groups[rows[has_dealt_group]]
            is_test[has_dealt_group] = np.isin(dealt_groups, data.groups[test])
    return replace(split, partial=rows[~is_test], partial_test=rows[is_test])


def _drop_groups_of(test: Array, rows: Array, groups: Array | None) -> Array:
    """Return those of `rows` that share no group with a row in `test`."""
    if groups is None:
        return rows
    return rows[~np.isin(groups[rows], groups[test])]


def _split_for_tuning(split: Split, data: Data, concept: Concept) -> Split:
    """Deal a split's train and validation rows into three new parts."""
    rng = np.random.default_rng(0)
    rows = _sort_by_stratum(rng.permutation(np.r_[split.train, split.validation]), concept)
    codes = _deal(rows, _FULL_ROUND, data.groups, rng)
    parts = [rows[codes == code] for code in (_TRAIN, _VALIDATION, _TEST)]
    _require_enough_rows(parts, has_groups=data.groups is not None)
    return Split(*(rng.permutation(part) for part in parts))


def _sort_by_stratum(rows: Array, concept: Concept) -> Array:
    """Sort shuffled rows by their class or decile. A vector concept has no strata."""
    if concept.kind == "vector":
        return rows
    strata = concept.values[rows]
    if concept.kind == "continuous":
        deciles = np.quantile(strata, np.linspace(0.1, 0.9, 9))
        strata = np.searchsorted(deciles, strata)
    return rows[np.argsort(strata, kind="stable")]


def _deal(rows: Array, one_round: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """Return the code of each row's split, by repeating the codes in `one_round` along the rows.

    A group is dealt as one card, at the position of a random one of its rows.
    """
    if groups is None:
        return one_round[np.arange(len(rows)) % len(one_round)]
    order = rng.permutation(len(rows))
    _, first, group_of_row = np.unique(groups[rows[order]], return_index=True, return_inverse=True)
    # `order[first]` is the position of a random row of each group. Sorting twice gives its rank.
    turn_of_group = np.argsort(np.argsort(order[first]))
    codes = np.empty(len(rows), dtype=int)
    codes[order] = one_round[turn_of_group[group_of_row] % len(one_round)]
    return codes


def _thin(rows: Array, share: float, groups: Array | None) -> Array:
    """Keep this share of the rows, or of whole groups, evenly spaced so all strata shrink alike."""
    if share >= 1:
        return rows
    if groups is not None:
        # Rows are shuffled within each class, so the groups' first rows come in random order.
        _, first, group_of_row = np.unique(groups[rows], return_index=True, return_inverse=True)
        kept_first_rows = _thin(np.sort(first), share, groups=None)
        return rows[np.isin(first[group_of_row], kept_first_rows)]
    n_kept = round(len(rows) * share)
    return rows[np.arange(n_kept) * len(rows) // max(n_kept, 1)]


def _require_enough_rows(parts: Sequence[Array], *, has_groups: bool) -> None:
    """Raise `InputError` if the train, validation or test part has fewer than two rows."""
    for name, part in zip(_PART_NAMES, parts, strict=True):
        if len(part) < _FEWEST_ROWS:
            groups = ", in at least four groups" if has_groups else ""
            raise InputError(
                f"The {name} split has {len(part)} rows. Give more labelled rows{groups}."
            )


def _require_every_class(parts: Sequence[Array], concept: Concept) -> None:
    """Raise `InputError` if a class has no row in the train, validation or test part."""
    totals = np.bincount(concept.values[concept.known], minlength=len(concept.classes))
    for name, part in zip(_PART_NAMES, parts, strict=True):
        absent = np.setdiff1d(np.flatnonzero(totals), concept.values[part])
        if len(absent):
            code = absent[0]
            raise InputError(
                f"The class {concept.classes[code]!r} has {totals[code]} rows, and none "
                f"fell in the {name} split. Merge rare classes, or leave them out."
            )
