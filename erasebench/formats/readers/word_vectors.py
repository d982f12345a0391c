"""Read the text formats of word2vec and GloVe, which have a word and its numbers on each line.

word2vec also has a first line with the number of words and their width. A "word" may be a phrase
with spaces, and a file that `numpy.savetxt` wrote has no words at all.
"""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import Batch, Origin, as_column, rows_per_batch
from erasebench.formats.names import VECTORS, WORDS

# A phrase may end in "11" or "2.0". A longer fraction shows that the line has a value too many.
_ENDS_IN_A_VALUE = re.compile(r" [-+]?\d*\.\d{3,}(e[-+]?\d+)?$")


class _StatedSize(NamedTuple):
    """The two numbers on the first line of a word2vec file."""

    n_words: int
    width: int


@dataclass(frozen=True)
class _Layout:
    """How the lines of one file of word vectors are built."""

    #: How many numbers each vector has.
    width: int
    has_words: bool
    #: What word2vec's first line says, or None if the file has no such line.
    stated_size: _StatedSize | None
    #: The width is certain, so it shows where a phrase such as "apollo 11" ends.
    is_width_certain: bool


def looks_like_word_vectors(head: list[str]) -> bool:
    """Tell from a file's first lines whether it holds word vectors, and not a table."""
    stated_size, rows = _split_off_size(head)
    if not rows or any(line.count("\t") > 1 for line in rows):
        return False
    if any(_count_trailing_numbers(line) < 2 for line in rows[:3]):
        return False
    if stated_size and _count_trailing_numbers(rows[0]) >= stated_size.width:
        return True
    # A table of words and numbers has words in several columns.
    n_with_several_words = sum(
        len(line.split()) - _count_trailing_numbers(line) > 1 for line in rows
    )
    return n_with_several_words <= len(rows) / 2


def read_word_vectors(head: list[str], tail: Iterable[str], origin: Origin) -> Iterator[Batch]:
    """Yield batches with the columns `word` and `X`, given a file's first lines and the rest."""
    layout = _detect_layout(head)
    lines = (
        (line_number, line) for line_number, line in enumerate(chain(head, tail), 1) if line.strip()
    )
    if layout.stated_size:
        next(lines)
    n_rows = 0
    while chunk := list(islice(lines, rows_per_batch(layout.width))):
        yield _make_batch(chunk, layout, origin)
        n_rows += len(chunk)
    if layout.stated_size and n_rows != layout.stated_size.n_words:
        raise InputError(
            f"{origin.file} says on its first line that it has {layout.stated_size.n_words:,} "
            f"words, but has {n_rows:,}. Get the whole file, or correct that line."
        )


def _detect_layout(head: list[str]) -> _Layout:
    """Work out from a file's first lines how wide its vectors are, and whether it has words."""
    stated_size, rows = _split_off_size(head)
    if stated_size:
        width = stated_size.width
        # The stated width is trusted if some line bears it out.
        is_width_certain = any(_count_trailing_numbers(line) == width for line in rows)
    else:
        width = _guess_width(rows)
        is_width_certain = False
    has_words = any(len(line.split()) > width for line in rows)
    return _Layout(width, has_words, stated_size, is_width_certain)


def _make_batch(lines: list[tuple[int, str]], layout: _Layout, origin: Origin) -> Batch:
    """Parse lines, each given with its number, into a batch."""
    words = []
    vectors = np.empty((len(lines), layout.width))
    for row, (line_number, line) in enumerate(lines):
        try:
            word, values = _split_line(line, layout)
            vectors[row] = values
        except ValueError:
            expected = f"a word and {layout.width}" if layout.has_words else layout.width
            evidence = "the first line says" if layout.stated_size else "the first lines do"
            raise InputError(
                f"{origin.file}, line {line_number} does not hold {expected} numbers, as "
                f"{evidence}. Mend or remove it."
            ) from None
        words.append(word)
    columns = {}
    if layout.has_words:
        columns[WORDS] = pa.array(words, pa.large_string())
    columns[VECTORS] = as_column(vectors)
    return Batch(pa.table(columns), np.array([line_number for line_number, _ in lines]), origin)


def _split_line(line: str, layout: _Layout) -> tuple[str, list[str]]:
    """Return a line's word and its values. Raise a ValueError if it has too many or too few."""
    if layout.has_words:
        # Split from the right, and only at plain spaces, since a word may hold any sort of space.
        word, *values = line.rstrip().replace("\t", " ").rsplit(" ", layout.width)
        ends_in_a_number = " " in word and _count_trailing_numbers(word) > 0
        if ends_in_a_number and (not layout.is_width_certain or _ENDS_IN_A_VALUE.search(word)):
            raise ValueError
    else:
        word = ""
        values = line.split()
    if len(values) != layout.width:
        raise ValueError
    return word, values


def _split_off_size(head: list[str]) -> tuple[_StatedSize | None, list[str]]:
    """Return the size on word2vec's first line, or None, and the other lines that are not blank."""
    lines = [line for line in head if line.strip()]
    if len(lines) < 2:
        return None, lines
    fields = lines[0].split()
    has_two_integers = len(fields) == 2 and all(field.isdecimal() for field in fields)
    if has_two_integers and len(lines[1].split()) > 2:
        return _StatedSize(n_words=int(fields[0]), width=int(fields[1])), lines[1:]
    return None, lines


def _guess_width(rows: list[str]) -> int:
    """Return the vectors' likely width, which is the median count of numbers at a line's end."""
    width = int(statistics.median(_count_trailing_numbers(line) for line in rows))
    first_fields = {line.split()[0] for line in rows}
    are_unique = len(first_fields) == len(rows) > 2
    are_names = are_unique and not any("." in field for field in first_fields)
    # Unique integers before decimals are the "words", such as a graph's node ids, and do not count.
    if are_names and all("." in line for line in rows):
        n_fields = int(statistics.median(len(line.split()) for line in rows))
        return min(width, n_fields - 1)
    return width


def _count_trailing_numbers(line: str) -> int:
    """Count the numbers at the end of a line, back to its last word."""
    count = 0
    for field in reversed(line.split()):
        try:
            float(field)
        except ValueError:
            break
        count += 1
    return count
