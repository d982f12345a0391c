"""A second file that holds the labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.formats.batch import VECTORS, Batch, ReadOptions, folded, joined
from erasebench.formats.matching import matching_rows
from erasebench.formats.numbers import is_number, texts
from erasebench.formats.reading import read_batches
from erasebench.log import log


def read_label_file(path: Path, reading: ReadOptions, concept: Sequence[str]) -> Batch:
    labels = joined([*read_batches(path, reading)])
    if labels.names not in (["0"], [VECTORS]) or len(concept) != 1:
        labels.find(concept)
        return labels
    if labels.names == ["0"] and len(labels.places) > 1:
        first, *others = texts(labels, "0").to_pylist()
        if first not in others and not is_number(first):  # A header after all, and another name.
            Batch(labels.table.rename_columns([first]), labels.places, labels.origin).find(concept)
    return Batch(labels.table.rename_columns([*concept]), labels.places, labels.origin)


def aligned(labels: Batch, rest: Batch, named: Sequence[str]) -> Batch:
    """The labels of each row of `rest`, empty where there are none."""
    rows = _rows_of_a_list(labels, len(rest.places)) if len(labels.names) == 1 else None
    if rows is None:
        taken = [name for name in labels.names if folded(name) in map(folded, named)]
        rows = matching_rows(rest, labels, taken)
    table = labels.table.take(pa.array(rows, mask=rows < 0))
    return Batch(table, labels.places[rows], labels.origin)


def _rows_of_a_list(labels: Batch, count: int) -> Array | None:
    """With one label a line, an empty line is a missing label, and pandas writes 0 above them."""
    places = labels.places
    if len(places) in (0, count) or labels.origin.unit != "line":
        return None
    if len(places) == count + 1 and texts(labels, labels.names[0])[0].as_py() == "0":
        log.info(f"{labels.origin.file}: its first line, 0, is taken for a header.")
        return np.arange(1, count + 1)
    if places[-1] - places[0] + 1 != count:
        return None
    rows = np.full(count, -1)
    rows[places - places[0]] = np.arange(len(places))
    return rows
