"""Fit a finder and read its activations, for its own cell or for an eraser that it guides."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.finder import Search
from erasebench.errors import InputError, Unavailable, Undefined, unknown_name
from erasebench.evaluation.loading import Loaded, require_groups
from erasebench.planning.cell import Cell
from erasebench.planning.components import Component, Guide
from erasebench.protocol.seeds import derive_seed, seed_global_generators
from erasebench.results.result import Gap


def finder_inputs(loaded: Loaded) -> list[Any]:
    """What a finder sees, beyond what an eraser does."""
    concept, encoder = loaded.concept, loaded.data.encoder
    return [concept.dimensions, concept.classes, encoder and encoder.checksum]


def discovered(
    cell: Cell, loaded: Loaded, train: Array, *, with_unlabelled: bool
) -> tuple[Array, Concept]:
    """The rows that the eraser fits on, and the concept that the cell's finder sees in them."""
    guide = cell.method.guide
    assert guide is not None
    finder = fit_in_cell(cell, guide.finder, loaded, train)
    rows = np.r_[train, _unlabelled(loaded)] if with_unlabelled else train
    own = loaded.concept.dimensions or tuple(map(str, loaded.concept.classes))
    return rows, discovered_concept(finder, loaded.data.X[rows], guide, own)


def discovered_concept(finder: Any, X: Array, guide: Guide, own: Sequence[str] = ()) -> Concept:
    """The activations of the guide's attributes, and of those that the groups in `own` are of."""
    found = activations(finder, X)
    attributes = {group: group.partition("/")[0] for group in found}
    for stray in set(guide.attributes or ()) - set(attributes.values()):
        raise InputError(f"{finder.name}: {unknown_name('attribute', stray, attributes.values())}")
    wanted = {*(guide.attributes or ()), *(group.partition("/")[0] for group in own)}
    groups = [each for each in found if guide.attributes is None or attributes[each] in wanted]
    if not groups:
        raise Unavailable(f"{finder.name} knows none of the concept's groups.")
    return Concept(pd.DataFrame({group: found[group] for group in groups}), "vector")


def fit_finder(
    finder: Component,
    data: Data,
    concept: Concept | None,
    train: Array,
    others: Array,
    seed: int,
    device: str,
) -> Any:
    """`train` is in random order, so a smaller number of labels is part of a larger one."""
    rows, task, labels = train[: finder.labels], None, {}
    if not finder.cls.needs_labels or concept is None:
        rows = train[:0]
    else:
        if finder.cls.needs_task and data.task is not None:
            rows = rows[data.task.known[rows]]
            task = data.task[rows]
        labels = group_labels(concept[rows])
        if not labels:
            raise Undefined(Gap.FEW_ROWS)

    def embed(texts: Sequence[str]) -> Array:
        if data.encoder is None:
            raise Unavailable("It embeds terms, and the data has no encoder of texts.")
        return data.encoder.texts(texts)

    search = Search(
        X=data.X[rows],
        labels=labels,
        task=task,
        unlabelled=data.X[np.r_[np.setdiff1d(train, rows), others]],
        embed=embed,
        seed=seed,
        device=device,
    )
    seed_global_generators(seed)
    made = finder.make()
    made.fit(search)
    return made


def activations(finder: Any, X: Array) -> dict[str, Array]:
    found = finder.activations(np.array(X))
    if not isinstance(found, Mapping) or any(
        np.shape(each) != (len(X),) for each in found.values()
    ):
        raise InputError("activations must return a mapping from each group to one number per row.")
    return {
        str(group): as_matrix([each], f"The activation of {group}")[0]
        for group, each in ((group, to_numpy(each)) for group, each in found.items())
    }


def group_labels(concept: Concept) -> dict[str, Array]:
    """Of the groups that have both positives and negatives here. A class is a group."""
    if concept.kind == "categorical":
        columns = {str(name): concept.values == code for code, name in enumerate(concept.classes)}
    else:
        require_groups(concept)
        values = concept.values.reshape(len(concept), -1).T
        columns = dict(zip(concept.dimensions or ["concept"], values, strict=True))
    return {name: each.astype(int) for name, each in columns.items() if 0 < each.sum() < len(each)}


def fit_in_cell(cell: Cell, finder: Component, loaded: Loaded, train: Array) -> Any:
    seed = derive_seed("finder", cell.dataset.cls.name, finder.cls.name, cell.seed)
    others, device = _unlabelled(loaded), cell.settings.device
    return fit_finder(finder, loaded.data, loaded.concept, train, others, seed, device)


def _unlabelled(loaded: Loaded) -> Array:
    """Rows with no concept, unless the dataset's splits or groups keep them from training."""
    data, is_free = loaded.data, ~loaded.concept.known
    if data.splits is not None:
        is_free &= data.splits == "train"
    if data.groups is not None:
        is_free &= ~np.isin(data.groups, data.groups[loaded.concept.known])
    return np.flatnonzero(is_free)
