"""Fit a finder and read its activations, for its own cell or for an eraser that it guides.

A finder estimates identity groups from few labels or none. A group is named "attribute/value",
as in "gender/female". The finder's *activation* for a group is one number for each row. As an
eraser's *guide*, a finder supplies these activations as the concept to erase.

A *cell* is one method on one dataset with one seed. A `Component` is a plugin class with its
parameters, from which `make` builds the finder itself.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.finder import Search
from erasebench.errors import InputError, Unavailable, Undefined, unknown_name
from erasebench.evaluation.loader import LoadedData, require_groups
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, Guide
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.results.result import Gap


def encoder_checksum(loaded: LoadedData) -> str | None:
    """Return the checksum of the encoder with which a finder can embed terms, if there is one."""
    encoder = loaded.data.encoder
    return encoder.checksum if encoder else None


def discover_concept_in_cell(
    cell: Cell, loaded: LoadedData, train: Array, *, with_unlabelled: bool
) -> tuple[Array, Concept]:
    """Fit the guide of a cell's eraser, and return the rows to fit the eraser on with its concept.

    The rows are `train`, followed by the usable rows without a label if `with_unlabelled` is set.
    """
    guide = cell.method.guide
    assert guide is not None
    finder = fit_finder_in_cell(cell, guide.finder, loaded, train)
    rows = np.r_[train, _unlabelled_rows(loaded)] if with_unlabelled else train
    dataset_groups = loaded.concept.dimensions or tuple(map(str, loaded.concept.classes))
    return rows, discover_concept(finder, loaded.data.X[rows], guide, dataset_groups)


def discover_concept(
    finder: Any, X: Array, guide: Guide, dataset_groups: Sequence[str] = ()
) -> Concept:
    """Return a fitted finder's activations on `X` as a vector concept.

    It has a dimension for each group whose attribute the guide names or `dataset_groups` has.
    If the guide's attributes are None, it has one for every group that the finder knows.
    """
    by_group = activations(finder, X)
    groups = list(by_group)
    if guide.attributes is not None:
        known_attributes = {_attribute_of(group) for group in groups}
        for attribute in guide.attributes:
            if attribute not in known_attributes:
                problem = unknown_name("attribute", attribute, known_attributes)
                raise InputError(f"{finder.name}: {problem}")
        wanted = {*guide.attributes, *map(_attribute_of, dataset_groups)}
        groups = [group for group in groups if _attribute_of(group) in wanted]
    if not groups:
        raise Unavailable(f"{finder.name} knows none of the concept's groups.")
    return Concept(pd.DataFrame({group: by_group[group] for group in groups}), "vector")


def fit_finder_in_cell(cell: Cell, finder: Component, loaded: LoadedData, train: Array) -> Any:
    """Fit a finder with a cell's seed and device, on its train rows and its unlabelled rows."""
    seed = derive_seed("finder", cell.dataset.cls.name, finder.cls.name, cell.seed)
    unlabelled = _unlabelled_rows(loaded)
    return fit_finder(
        finder,
        loaded.data,
        loaded.concept,
        train=train,
        unlabelled=unlabelled,
        seed=seed,
        device=cell.settings.device,
    )


def fit_finder(
    finder: Component,
    data: Data,
    concept: Concept | None,
    train: Array,
    unlabelled: Array,
    seed: int,
    device: str,
) -> Any:
    """Make a finder, fit it, and return it.

    `train` and `unlabelled` are indices into `data`. The finder gets the labels of the first
    `finder.labels` rows of `train`, or of all if that count is None. It sees all other rows of both
    without labels. `train` must be in random order. Taking its first rows makes a smaller set of
    labels part of every larger one.
    """
    labelled = train[:0]
    labels = {}
    task = None
    if finder.cls.needs_labels and concept is not None:
        labelled = train[: finder.labels]
        if finder.cls.needs_task and data.task is not None:
            labelled = labelled[data.task.known[labelled]]
            task = data.task[labelled]
        labels = group_labels(concept[labelled])
        if not labels:
            raise Undefined(Gap.FEW_ROWS)

    def embed(texts: Sequence[str]) -> Array:
        """Encode the finder's terms with the encoder that produced the data."""
        if data.encoder is None:
            raise Unavailable("It embeds terms, and the data has no encoder of texts.")
        return data.encoder.texts(texts)

    training_data = Search(
        X=data.X[labelled],
        labels=labels,
        task=task,
        unlabelled=data.X[np.r_[np.setdiff1d(train, labelled), unlabelled]],
        embed=embed,
        seed=seed,
        device=device,
    )
    seed_global_generators(seed)
    instance = finder.make()
    instance.fit(training_data)
    return instance


def activations(finder: Any, X: Array) -> dict[str, Array]:
    """Return a fitted finder's activations on `X` by group, after checking their form.

    The finder gets a copy of `X`, so that it cannot change the data.
    """
    returned = finder.activations(np.array(X))
    is_valid = isinstance(returned, Mapping) and all(
        np.shape(values) == (len(X),) for values in returned.values()
    )
    if not is_valid:
        raise InputError("activations must return a mapping from each group to one number per row.")
    return {
        str(group): as_matrix([to_numpy(values)], f"The activation of {group}")[0]
        for group, values in returned.items()
    }


def group_labels(concept: Concept) -> dict[str, Array]:
    """Return a column of 0s and 1s for each group that has both members and other rows.

    The groups are a categorical concept's classes, or any other concept's dimensions.
    """
    if concept.kind == "categorical":
        columns = {str(name): concept.values == code for code, name in enumerate(concept.classes)}
    else:
        require_groups(concept)
        values = concept.values.reshape(len(concept), -1).T
        columns = dict(zip(concept.dimensions or ["concept"], values, strict=True))
    return {
        group: column.astype(int)
        for group, column in columns.items()
        if 0 < column.sum() < len(column)
    }


def _attribute_of(group: str) -> str:
    """Return the part of a group's name before the slash, such as "gender"."""
    return group.partition("/")[0]


def _unlabelled_rows(loaded: LoadedData) -> Array:
    """Return the indices of the rows without a concept that a finder may be fitted on.

    Left out are rows that the dataset puts outside its train split, and rows that share a value of
    `data.groups`, such as an author, with a labelled row, which may be a test row.
    """
    data = loaded.data
    is_usable = ~loaded.concept.known
    if data.splits is not None:
        is_usable &= data.splits == "train"
    if data.groups is not None:
        is_usable &= ~np.isin(data.groups, data.groups[loaded.concept.known])
    return np.flatnonzero(is_usable)
