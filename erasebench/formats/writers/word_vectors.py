"""Write vectors in the text formats of GloVe and word2vec: a word and its numbers on each line."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa

from erasebench.formats.columns.values import is_text
from erasebench.formats.names import WORDS
from erasebench.formats.writers.array_files import warn_of_lost_columns

# This many characters are kept free for word2vec's first line, which is filled in last.
_SIZE_LINE_LENGTH = 20


def write_word_vectors(
    stream: IO[bytes], tables: Iterator[pa.Table], vector_column: str, *, states_size: bool
) -> None:
    """Write each vector of the `vector_column`, after its word if the tables have words.

    With `states_size`, a first line gives the number of words and their width, as in word2vec.
    """
    first = next(tables)
    word_column = _find_word_column(first)
    warn_of_lost_columns(
        [name for name in first.column_names if name not in (word_column, vector_column)]
    )
    width = first[vector_column].type.list_size
    has_size_line = states_size and word_column is not None
    if has_size_line:
        stream.write(b" " * _SIZE_LINE_LENGTH + b"\n")
    n_rows = 0
    for table in chain([first], tables):
        numbers = table[vector_column].combine_chunks().flatten().cast(pa.string())
        fields = np.array(numbers.to_pylist(), object).reshape(len(table), width)
        if word_column is not None:
            words = [" ".join(str(word).splitlines()) for word in table[word_column].to_pylist()]
            fields = np.column_stack([np.array(words, object), fields])
        stream.writelines(f"{' '.join(row)}\n".encode() for row in fields)
        n_rows += len(table)
    if has_size_line:
        stream.seek(0)
        stream.write(f"{n_rows} {width}".encode())


def _find_word_column(table: pa.Table) -> str | None:
    """Return the first column of text that is called `word` or has no value twice, if any does."""
    for field in table.schema:
        if not is_text(field.type):
            continue
        if field.name == WORDS or len(table[field.name].unique()) == len(table):
            return str(field.name)
    return None
