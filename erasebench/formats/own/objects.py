"""Take data in any form: files and frames by their columns, and vectors with their labels."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import Array, as_matrix, to_numpy
from erasebench.contracts.concept import Concept, Kind, as_concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.model_file import Recipe
from erasebench.errors import InputError, unknown_name
from erasebench.formats.batch import Batch, ReadOptions, folded
from erasebench.formats.frames import frame_batch
from erasebench.formats.labels import add_dimensions_as_attributes, read_labels
from erasebench.formats.matching import matching_rows
from erasebench.formats.own.sources import (
    SPLIT_NAMES,
    Own,
    read_options,
    read_own,
    read_vectors,
    subgroups,
)
from erasebench.formats.own.vetting import note_unlabelled, require_labels
from erasebench.formats.reading import read_batches
from erasebench.limits import require_size
from erasebench.log import diverted, warn
from erasebench.planning.request import Choices, listed

_OF_OBJECTS = {"concept", "kind", "task", "task_kind", "group", "split", "by"}


def read_data(
    data: Any, choices: Choices, *, is_guided: bool = False, matches: bool = False
) -> Own:
    """A file or frame with the names of its columns, or vectors with one label per row.

    With `matches`, the task says which rows belong together, and so may hold any number of ids.
    """
    if matches and not choices.task_kind:
        choices = replace(choices, task_kind="categorical")
    names, is_frame = listed(choices.concept), isinstance(data, pd.DataFrame)
    if hasattr(data, "obsm"):
        raise InputError(
            "For AnnData, give the path of its .h5ad file; or adata.obsm[KEY], with columns of "
            "adata.obs as the labels."
        )
    if choices.concept is None and not is_guided:
        raise InputError("Give the labels to erase as concept=.")
    has_columns = is_frame and len(names) < len(data) and all(isinstance(e, str) for e in names)
    if not (isinstance(data, Path) or isinstance(choices.concept, str) or has_columns):
        with diverted(warn):
            return _own_objects(data, choices)
    roles = (*names, choices.task, choices.group, choices.split, choices.by)
    if not (is_frame or isinstance(data, Path)) or not all(
        isinstance(e, str | None) for e in roles
    ):
        raise InputError(
            "Give a file or a data frame with the names of its columns, or vectors with one "
            "label per row, but no mixture of the two."
        )
    return read_own(data, replace(choices, concept=names), is_guided=is_guided, matches=matches)


def _own_objects(X: Any, choices: Choices) -> Own:
    unused = choices.given.keys() - _OF_OBJECTS
    if choices.ignore and isinstance(X, pd.DataFrame):
        for stray in {*choices.ignore} - {*X.columns}:
            raise InputError(unknown_name("column", str(stray), map(str, X.columns)))
        X, unused = X.drop(columns=[*choices.ignore]), unused - {"ignore"}
    for name in sorted(unused):
        raise InputError(
            f"{name}= needs a file or a data frame, with its concept named as a column."
        )
    title = str(getattr(choices.concept, "name", None) or "concept")
    roles = (choices.concept, choices.task, choices.group, choices.split)
    concept, task, group, split = (in_order_of(X, each) for each in roles)
    labels = _concept(concept, title, choices.kind)
    if labels.kind == "vector" and not labels.attributes:
        labels = labels[:]  # The caller's own Concept stays as it is.
        kind = "vector" if isinstance(concept, Concept) else choices.kind
        add_dimensions_as_attributes(labels, kind, are_named=isinstance(concept, pd.DataFrame))
    task = None if task is None else _concept(task, "task", choices.task_kind)
    if split is not None:
        split = [SPLIT_NAMES.get(str(name).strip().lower(), name) for name in to_numpy(split)]
    data = Data(X, {title: labels}, task=task, groups=group, splits=split)
    require_size("X", *data.X.shape)
    if isinstance(choices.by, str):
        raise InputError("by= names a column, but the concept does not. Give a value for each row.")
    if choices.by is not None:
        cells = pd.Series(to_numpy(in_order_of(X, choices.by)).ravel(), dtype=object)
        if len(cells) != len(data.X):
            raise InputError(f"X has {len(data.X)} rows, but by has {len(cells)}.")
        data.subgroups = subgroups(frame_batch(cells.to_frame("by")), "by")
    require_labels(labels, title)
    note_unlabelled(labels, title)
    recipe = Recipe(features=[str(name) for name in getattr(X, "columns", ())])
    return Own(data, "data", recipe, choices)


def erased_rows(erased: Any, X: Any, own: Own) -> tuple[Array, Batch | None]:
    """The erased form of each of `own`'s rows, and what else the erased table says of them."""
    erased, choices = in_order_of(X, erased), own.choices
    if own.rest is None or not isinstance(erased, str | PathLike | pd.DataFrame):
        if isinstance(erased, pd.DataFrame):
            erased = erased.drop(columns=[*choices.ignore], errors="ignore")
        Z, count = as_matrix(erased, "erased"), len(own.rest.places if own.rest else own.data.X)
        if len(Z) != count:
            raise InputError(f"X has {count} rows, but erased has {len(Z)}. Give the same rows.")
        return Z if own.rows is None else Z[own.rows], None
    assert own.rows is not None
    others = {folded(name) for name in (*own.rest.names, *choices.named, *choices.left_out)}
    source = erased if isinstance(erased, pd.DataFrame) else Path(erased)
    Z, _, rest = read_vectors(source, _erased_reading(source, own), optional=others)
    matches = matching_rows(own.rest, rest, ())[own.rows]
    if (matches < 0).any():
        raise InputError(
            f"{rest.origin.file} lacks {(matches < 0).sum():,} of the {len(matches):,} labelled "
            f"rows of {own.name}. Give the erased form of each."
        )
    return np.asarray(Z[matches]), rest.take(matches)


def _erased_reading(source: Path | pd.DataFrame, own: Own) -> ReadOptions:
    choices, names = own.choices, own.recipe.names
    reading = replace(read_options(choices).like(names), is_erased=True)
    if choices.erased_obsm:
        return replace(reading, obsm=choices.erased_obsm, is_hint=False)
    if names:  # The data has no header, so `apply` wrote none, though it left out the concept.
        concept = {*map(folded, choices.concept)}
        rest = tuple(name for name in names if folded(name) not in concept)
        with diverted():
            if next(read_batches(source, replace(reading, names=rest))).names == [*rest]:
                return replace(reading, names=rest)
    return reading


def in_order_of(X: Any, other: Any) -> Any:
    """As in pandas, rows with the same index labels belong together, whatever their order."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (X, other)):
        return other
    are_same = len(X) == len(other) and other.index.is_unique and X.index.isin(other.index).all()
    return other.loc[X.index] if are_same else other


def _concept(labels: Any, title: str, kind: Kind | None) -> Concept:
    """Text is read as in a file: spellings are merged, and several columns intersect."""
    if isinstance(labels, Concept):
        if kind not in (None, labels.kind):
            raise InputError(
                f"The {title} is a {labels.kind} Concept, not {kind}. Leave out its kind."
            )
        return labels
    values = np.array(labels, object) if isinstance(labels, list | tuple) else to_numpy(labels)
    has_text = values.dtype.kind in "OU" and any(isinstance(each, str) for each in values.flat)
    has_categories = isinstance(labels, pd.DataFrame) and "category" in map(str, labels.dtypes)
    if not (has_text or has_categories) or values.ndim not in (1, 2):
        return as_concept(labels, kind)
    frame = pd.DataFrame(labels if isinstance(labels, pd.DataFrame | pd.Series) else values)
    batch = frame_batch(frame if frame.shape[1] > 1 else frame.set_axis([title], axis=1))
    return read_labels(batch, batch.names, kind)
