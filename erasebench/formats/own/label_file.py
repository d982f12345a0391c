"""Read the second file of --labels, which holds the concept apart from the vectors."""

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


def read_label_file(path: Path, options: ReadOptions, concept: Sequence[str]) -> Batch:
    """Return all rows of the file, and refuse it unless it has the concept's columns.

    A file with one unnamed column is a plain list of labels, and that column gets the concept's
    name.
    """
    labels = joined(list(read_batches(path, options)))
    is_plain_list = labels.names in (["0"], [VECTORS])
    if not is_plain_list or len(concept) != 1:
        labels.find(concept)
        return labels
    if labels.names == ["0"] and len(labels.places) > 1:
        first, *others = texts(labels, "0").to_pylist()
        if first not in others and not is_number(first):
            # The first line is a header after all, so it must be the concept's name.
            _renamed(labels, [first]).find(concept)
    return _renamed(labels, list(concept))


def labels_in_order_of(data: Batch, labels: Batch, role_names: Sequence[str]) -> Batch:
    """Return the labels of each row of `data`, which are empty for a row that has none.

    `role_names` are the columns that the user named, such as the concept. They are never taken
    for ids by which to match the two files.
    """
    rows = None
    if len(labels.names) == 1:
        rows = _rows_of_a_list(labels, len(data.places))
    if rows is None:
        normalised = {folded(name) for name in role_names}
        not_ids = [name for name in labels.names if folded(name) in normalised]
        rows = matching_rows(data, labels, not_ids)
    table = labels.table.take(pa.array(rows, mask=rows < 0))
    return Batch(table, labels.places[rows], labels.origin)


def _renamed(labels: Batch, names: list[str]) -> Batch:
    """Return the same rows with other names for their columns."""
    return Batch(labels.table.rename_columns(names), labels.places, labels.origin)


def _rows_of_a_list(labels: Batch, row_count: int) -> Array | None:
    """Match a text file with one label on each line to data that has another number of rows.

    Two causes are understood: pandas writes the header 0 above such a list, and an empty line is
    a missing label. Returns each data row's index in `labels`, or -1; or None for any other file.
    """
    lines = labels.places
    if len(lines) in (0, row_count) or labels.origin.unit != "line":
        return None
    if len(lines) == row_count + 1 and texts(labels, labels.names[0])[0].as_py() == "0":
        log.info(f"{labels.origin.file}: its first line, 0, is taken for a header.")
        return np.arange(1, row_count + 1)
    if lines[-1] - lines[0] + 1 != row_count:
        return None
    rows = np.full(row_count, -1)
    rows[lines - lines[0]] = np.arange(len(lines))
    return rows
