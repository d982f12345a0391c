"""Divide a dataset's rows into train, holdout and test."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, by_first_rows, require_variation
from erasebench.contracts.dataset import SPLITS, Data
from erasebench.errors import InputError
from erasebench.protocol.seeds import derive_seed
from erasebench.results.protocols import FIRST, Protocol

# Rows are dealt out in these rounds: 50/25/25, and 2:1 where only holdout is to be carved out.
_DEAL = np.array([0, 2, 0, 1])
_DEAL_TRAINING_ROWS = np.array([0, 1, 0])


@dataclass(frozen=True)
class Split:
    """Row numbers, each in shuffled order. Iterating gives train, holdout and test."""

    train: Array
    holdout: Array
    test: Array
    #: Rows that a cap left out, on which only attackers train.
    spare: Array = field(default_factory=lambda: np.empty(0, int))

    def __iter__(self) -> Iterator[Array]:
        return iter((self.train, self.holdout, self.test))

    @property
    def rows(self) -> Array:
        return np.concatenate([*self, self.spare])


def split_rows(
    data: Data,
    concept: Concept,
    dataset: str,
    seed: int,
    max_rows: int | None = None,
    protocol: Protocol = FIRST,
    *,
    is_tuning: bool = False,
) -> Split:
    """A split, stratified by the concept, that depends on the dataset and the seed alone.

    Rows with no concept are left out. Above `max_rows`, all splits shrink in proportion. For
    tuning, train and holdout are split three ways again, and no test row is used.
    """
    concept = by_first_rows(concept) if protocol.ignores_class_names else concept
    rng = np.random.default_rng(derive_seed("split", dataset, seed))
    rows = rng.permutation(np.flatnonzero(concept.known))
    require_variation(concept[rows])
    rows = _by_stratum(rows, concept)

    if data.splits is None:
        places = _deal(rows, _DEAL, data.groups, rng)
    else:
        places = (data.splits[rows, None] == np.array(SPLITS)).argmax(axis=1)
        if not (places == 1).any():
            training = places == 0
            places[training] = _deal(rows[training], _DEAL_TRAINING_ROWS, data.groups, rng)

    share = min(1.0, (max_rows or len(rows)) / len(rows))
    groups = data.groups if data.whole_groups else None
    parts = [_thin(rows[places == place], share, groups) for place in range(len(SPLITS))]
    _require_usable(parts, concept, fixed=data.splits is not None, grouped=data.groups is not None)
    split = Split(*(rng.permutation(part) for part in parts))
    # Holdout's come first, and train's last: `fit` gives its eraser those too.
    sources = (1, 0) if is_tuning else (1, 2, 0)
    spare = np.hstack([rng.permutation(np.setdiff1d(rows[places == e], parts[e])) for e in sources])
    split = _inner_split(split, data, concept) if is_tuning else split
    if data.groups is not None:
        spare = spare[~np.isin(data.groups[spare], data.groups[split.test])]
    return replace(split, spare=spare[: protocol.spare_rows])


def _inner_split(split: Split, data: Data, concept: Concept) -> Split:
    rng = np.random.default_rng(0)
    rows = _by_stratum(rng.permutation(np.r_[split.train, split.holdout]), concept)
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
