"""From vectors and labels that are already in Python to `Data`."""

from typing import Any

import numpy as np
import pandas as pd

from erasebench.arrays import to_numpy
from erasebench.contracts.concept import Concept, Kind, as_concept
from erasebench.contracts.dataset import Data
from erasebench.contracts.model_file import Recipe
from erasebench.errors import Note
from erasebench.formats.labels import read_labels
from erasebench.formats.own.sources import Own
from erasebench.formats.own.vetting import require_labels
from erasebench.formats.reading import frame_batch
from erasebench.limits import require_size


def own_objects(
    X: Any, concept: Any, kind: Kind | None, task: Any, group: Any, split: Any, warn: Note
) -> Own:
    title = str(getattr(concept, "name", None) or "concept")
    concept, task, group, split = (in_order_of(X, each) for each in (concept, task, group, split))
    labels = _concept(concept, title, kind, warn)
    task = None if task is None else _concept(task, "task", None, warn)
    data = Data(X, {title: labels}, task=task, groups=group, splits=split)
    require_size("X", *data.X.shape)
    require_labels(labels, title, warn)
    return Own(data, "data", Recipe(features=[str(name) for name in getattr(X, "columns", ())]))


def in_order_of(X: Any, other: Any) -> Any:
    """As in pandas, rows with the same index labels belong together, whatever their order."""
    if not all(isinstance(each, pd.Series | pd.DataFrame) for each in (X, other)):
        return other
    are_same = len(X) == len(other) and other.index.is_unique and X.index.isin(other.index).all()
    return other.loc[X.index] if are_same else other


def _concept(labels: Any, title: str, kind: Kind | None, note: Note) -> Concept:
    """Text is read as in a file: spellings are merged, and several columns intersect."""
    if isinstance(labels, Concept):
        return labels
    values = np.array(labels, object) if isinstance(labels, list | tuple) else to_numpy(labels)
    has_text = values.dtype.kind in "OU" and any(isinstance(each, str) for each in values.flat)
    if not has_text or values.ndim not in (1, 2):
        return as_concept(labels, kind)
    frame = labels if isinstance(labels, pd.DataFrame) else pd.DataFrame(values)
    batch = frame_batch(frame if frame.shape[1] > 1 else frame.set_axis([title], axis=1))
    return read_labels(batch, batch.names, kind, note)
