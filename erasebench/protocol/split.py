"""Divide a dataset's rows into train, holdout and test."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, by_first_rows, require_variation
from erasebench.contracts.dataset import SPLITS, Data
from erasebench.errors import InputError
from erasebench.protocol.seeds import derive_seed
from erasebench.results.result import OWN_DATA

#: However few rows a profile gives to erasers, the audit gets up to this many.
AUDIT_ROWS = 60_000
_TRAIN, _HOLDOUT, _TEST = range(3)
# Rows are dealt out in these rounds: 50/25/25, and 2:1 where only holdout is to be carved out.
_DEAL = np.array([_TRAIN, _TEST, _TRAIN, _HOLDOUT])
_DEAL_TRAINING_ROWS = np.array([_TRAIN, _HOLDOUT, _TRAIN])


def _no_rows() -> Array:
    return np.empty(0, int)


@dataclass(frozen=True)
class Split:
    """Row numbers, each in shuffled order. Iterating gives train, holdout and test."""

    train: Array
    validation: Array
    test: Array
    #: Rows that a cap left out, on which only attackers train.
    spare: Array = field(default_factory=_no_rows)
    #: Rows that have some of the concept's attributes, but not all. The audits of those attributes
    #: train on the first, and are tested on the second.
    partial: Array = field(default_factory=_no_rows)
    partial_test: Array = field(default_factory=_no_rows)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train, self.validation, self.test))

    @property
    def parts(self) -> tuple[Array, ...]:
        """Every set of rows, in the order of the fields."""
        return (*self, self.spare, self.partial, self.partial_test)

    @property
    def rows(self) -> Array:
        return np.concatenate(self.parts)

    def without_partial_rows(self) -> "Split":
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

    Rows with no concept are left out. `max_rows` shrinks train and holdout as if the data had only
    that many rows; the attackers keep what it cuts off. For tuning, train and holdout are split
    three ways again, and no test row is used.
    """
    rng = _generator(dataset, seed)
    rows = np.flatnonzero(concept.known)
    require_variation(concept[rows])
    if dataset == OWN_DATA and data.splits is not None:
        rows = _in_order_of_content(rows, data.X, concept)
    concept = by_first_rows(concept, rows)
    if dataset == OWN_DATA:  # Here a new seed is the way to test rows that no choice has seen.
        whole = _deal_all(rows, data, concept, data.splits, rng)
    else:
        whole = _deal_around_fixed_test_rows(rows, data, concept, dataset, rng)

    count = len(rows)
    cap = max_rows or count
    groups = data.groups if data.whole_groups else None
    audited = [_thin(part, max(cap, AUDIT_ROWS) / count, groups) for part in whole]
    share = cap / min(count, max(cap, AUDIT_ROWS))
    parts = [_thin(audited[_TRAIN], share, groups), _thin(audited[_HOLDOUT], share, groups)]
    parts.append(audited[_TEST])
    _require_usable(parts, concept, fixed=data.splits is not None, grouped=data.groups is not None)
    split = Split(*(rng.permutation(part) for part in parts))

    available = np.concatenate(audited)
    cut_off = available[~np.isin(available, split.rows)]
    split = replace(split, spare=rng.permutation(cut_off))
    split = _with_partial_rows(split, data, concept, whole, rng)
    if is_tuning:
        split = replace(
            _inner_split(split, data, concept), spare=split.spare, partial=split.partial
        )
    return replace(
        split,
        spare=_outside_groups_of(split.spare, split.test, data.groups),
        partial=_outside_groups_of(split.partial, split.test, data.groups),
    )


def _generator(dataset: str, seed: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed("split", dataset, seed))


def _in_order_of_content(rows: Array, X: Array, concept: Concept) -> Array:
    """Sort rows by their labels and vectors, so that their order in the file changes no figure."""
    vectors = X[rows].astype(np.float64)
    vectors /= np.maximum(np.abs(vectors).max(axis=0), 1e-300)
    keys = np.einsum("ij,j->i", vectors, np.random.RandomState(0).uniform(size=X.shape[1]))
    labels = concept.values[rows]
    if concept.kind == "categorical":  # By a class's mean, since its name must not matter either.
        labels = (np.bincount(labels, keys) / np.maximum(np.bincount(labels), 1))[labels]
    return rows[np.lexsort([keys, *labels.reshape(len(rows), -1).T])]


def _deal_all(
    rows: Array, data: Data, concept: Concept, names: Array | None, rng: np.random.Generator
) -> list[Array]:
    """Return train, holdout and test, each sorted by stratum. `names` fixes each row's split."""
    rows = _by_stratum(rng.permutation(rows), concept)
    if names is None:
        places = _deal(rows, _DEAL, data.groups, rng)
    else:
        places = (names[rows, None] == np.array(SPLITS)).argmax(axis=1)
        if _HOLDOUT not in places:
            training = places == _TRAIN
            places[training] = _deal(rows[training], _DEAL_TRAINING_ROWS, data.groups, rng)
    return [rows[places == place] for place in (_TRAIN, _HOLDOUT, _TEST)]


def _deal_around_fixed_test_rows(
    rows: Array, data: Data, concept: Concept, dataset: str, rng: np.random.Generator
) -> list[Array]:
    """The test rows are those of seed 0, so that tuning with one seed spoils no other's test."""
    test = _deal_all(rows, data, concept, data.splits, _generator(dataset, 0))[_TEST]
    names = data.splits
    if names is None:
        names = np.where(np.isin(np.arange(len(concept)), test), "test", "train")
    train, holdout, _ = _deal_all(rows, data, concept, names, rng)
    return [train, holdout, test]


def _with_partial_rows(
    split: Split, data: Data, concept: Concept, whole: list[Array], rng: np.random.Generator
) -> Split:
    """Add the rows that lack only some attributes. One that has a group follows that group."""
    rows = rng.permutation(np.flatnonzero(concept.partly_known))[:AUDIT_ROWS]
    if not len(rows):
        return split
    if data.splits is not None:
        is_test = data.splits[rows] == "test"
    else:
        is_test = _deal(rows, _DEAL, data.groups, rng) == _TEST
        if data.groups is not None:
            is_placed = np.isin(data.groups[rows], data.groups[concept.known])
            is_test[is_placed] = np.isin(data.groups[rows[is_placed]], data.groups[whole[_TEST]])
    return replace(split, partial=rows[~is_test], partial_test=rows[is_test])


def _outside_groups_of(rows: Array, others: Array, groups: Array | None) -> Array:
    if groups is None:
        return rows
    return rows[~np.isin(groups[rows], groups[others])]


def _inner_split(split: Split, data: Data, concept: Concept) -> Split:
    rng = np.random.default_rng(0)
    rows = _by_stratum(rng.permutation(np.r_[split.train, split.validation]), concept)
    places = _deal(rows, _DEAL, data.groups, rng)
    parts = [rows[places == place] for place in range(len(SPLITS))]
    _require_usable(parts, concept, fixed=True, grouped=data.groups is not None)
    return Split(*(rng.permutation(part) for part in parts))


def _by_stratum(rows: Array, concept: Concept) -> Array:
    """Sort shuffled rows by class or decile, so that dealing them out stratifies."""
    if concept.kind == "vector":
        return rows
    strata = concept.values[rows]
    if concept.kind == "continuous":
        strata = np.searchsorted(np.quantile(strata, np.linspace(0.1, 0.9, 9)), strata)
    return rows[np.argsort(strata, kind="stable")]


def _deal(rows: Array, pattern: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """The split of each row. A group is dealt as one card, in the stratum of a random member."""
    if groups is None:
        return pattern[np.arange(len(rows)) % len(pattern)]
    order = rng.permutation(len(rows))
    _, first, group_of = np.unique(groups[rows[order]], return_index=True, return_inverse=True)
    turn = np.argsort(np.argsort(order[first]))
    places = np.empty(len(rows), dtype=int)
    places[order] = pattern[turn[group_of] % len(pattern)]
    return places


def _thin(rows: Array, share: float, groups: Array | None) -> Array:
    """Keep this share of the rows, evenly spaced so that the strata shrink in proportion."""
    if share >= 1:
        return rows
    if groups is not None:
        # Rows are shuffled within each class, so the groups' first rows come in random order.
        _, first, group_of = np.unique(groups[rows], return_index=True, return_inverse=True)
        return rows[np.isin(first[group_of], _thin(np.sort(first), share, None))]
    kept = round(len(rows) * share)
    return rows[np.arange(kept) * len(rows) // max(kept, 1)]


def _require_usable(parts: list[Array], concept: Concept, *, fixed: bool, grouped: bool) -> None:
    for name, part in zip(SPLITS, parts, strict=True):
        if len(part) < 2:
            fix = ", in at least four groups" if grouped else ""
            raise InputError(
                f"The {name} split has {len(part)} rows. Give more labelled rows{fix}."
            )
    if concept.kind != "categorical" or fixed:
        return
    totals = np.bincount(concept.values[concept.known], minlength=len(concept.classes))
    for name, part in zip(SPLITS, parts, strict=True):
        absent = np.setdiff1d(np.flatnonzero(totals), concept.values[part])
        if len(absent):
            raise InputError(
                f"The class {concept.classes[absent[0]]!r} has {totals[absent[0]]} rows, and none "
                f"fell in the {name} split. Merge rare classes, or leave them out."
            )
