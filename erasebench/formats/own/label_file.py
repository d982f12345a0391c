"""Read the second file of --labels, which holds the concept apart from the vectors."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from erasebench.arrays import Array
from erasebench.formats.batch import Batch, ReadOptions, concatenate_batches
from erasebench.formats.columns.row_matching import matching_rows
from erasebench.formats.columns.values import column_as_text, is_number
from erasebench.formats.names import VECTORS, normalise_text
from erasebench.formats.readers.dispatch import read_batches
from erasebench.log import log


def read_label_file(path: Path, options: ReadOptions, concept_names: Sequence[str]) -> Batch:
    """Return all rows of the file, and refuse it unless it has the concept's columns.

    A file with one unnamed column is a plain list of labels, and that column gets the concept's
    name.
    """
    labels = concatenate_batches(list(read_batches(path, options)))
    # The only column is called "0" in a text file without a header, and "X" in a `.npy` file.
    is_plain_list = labels.names in (["0"], [VECTORS])
    if not is_plain_list or len(concept_names) != 1:
        labels.find(concept_names)  # Raises if a column is missing.
        return labels
    if labels.names == ["0"] and labels.n_rows > 1:
        first, *others = column_as_text(labels, "0").to_pylist()
        if first not in others and not is_number(first):
            # The first line is a header after all, so raise unless it is the concept's name.
            _renamed(labels, [first]).find(concept_names)
    return _renamed(labels, list(concept_names))


def labels_in_order_of(data: Batch, labels: Batch, role_names: Sequence[str]) -> Batch:
    """Return the labels of each row of `data`, which are empty for a row that has none.

    `role_names` are the columns that the user named, such as the concept. They are never taken
    for ids by which to match the two files.
    """
    rows = None
    if len(labels.names) == 1:
        rows = _rows_of_a_list(labels, data.n_rows)
    if rows is None:
        normalised = {normalise_text(name) for name in role_names}
        not_ids = [name for name in labels.names if normalise_text(name) in normalised]
        rows = matching_rows(data, labels, not_ids)
    table = labels.table.take(pa.array(rows, mask=rows < 0))
    return Batch(table, labels.row_numbers[rows], labels.origin)


def _renamed(labels: Batch, names: list[str]) -> Batch:
    """Return the same rows with other names for their columns."""
    return Batch(labels.table.rename_columns(names), labels.row_numbers, labels.origin)


def _rows_of_a_list(labels: Batch, row_count: int) -> Array | None:
    """Match a text file with one label on each line to data whose number of rows differs.

    Two causes are understood: pandas writes the header 0 above such a list, and an empty line is
    a missing label. Return for each of the data's rows its index in `labels`, or -1 if its label is
    missing. Return None if the numbers of rows agree, or if neither cause explains the difference.
    """
    line_numbers = labels.row_numbers
    if len(line_numbers) in (0, row_count) or labels.origin.unit != "line":
        return None
    if (
        len(line_numbers) == row_count + 1
        and column_as_text(labels, labels.names[0])[0].as_py() == "0"
    ):
        log.info(f"{labels.origin.file}: its first line, 0, is taken for a header.")
        return np.arange(1, row_count + 1)
    if line_numbers[-1] - line_numbers[0] + 1 != row_count:
        return None
    rows = np.full(row_count, -1)
    rows[line_numbers - line_numbers[0]] = np.arange(len(line_numbers))
    return rows
