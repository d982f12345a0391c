"""The text formats of word2vec and GloVe: a word and its numbers on each line."""

import re
import statistics
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import VECTORS, Batch, Origin, as_column, batch_rows

WORDS = "word"
# A phrase may end in "11" or "2.0". A longer fraction is a value too many.
_ENDS_IN_A_VALUE = re.compile(r" [-+]?\d*\.\d{3,}(e[-+]?\d+)?$")


def looks_like_word_vectors(head: list[str]) -> bool:
    size, rows = _size_and_rows(head)
    if not rows or any(line.count("\t") > 1 for line in rows):
        return False
    if any(_trailing_numbers(line) < 2 for line in rows[:3]):
        return False
    if size and _trailing_numbers(rows[0]) >= size[1]:
        return True
    # A table of words and numbers has words in several columns.
    wordy = [line for line in rows if len(line.split()) - _trailing_numbers(line) > 1]
    return len(wordy) <= len(rows) / 2


def word_vector_batches(head: list[str], rest: Iterable[str], origin: Origin) -> Iterator[Batch]:
    size, rows = _size_and_rows(head)
    width = size[1] if size else _width(rows)
    has_words = any(len(line.split()) > width for line in rows)  # numpy.savetxt writes none.
    # Only a stated width shows where a phrase such as "apollo 11" ends, if some line bears it out.
    is_width_sure = size is not None and any(_trailing_numbers(line) == width for line in rows)
    lines = ((number, line) for number, line in enumerate(chain(head, rest), 1) if line.strip())
    if size:
        next(lines)
    count = 0
    while chunk := list(islice(lines, batch_rows(width))):
        words, vectors = [], np.empty((len(chunk), width))
        for row, (number, line) in enumerate(chunk):
            try:
                word, values = (
                    _split(line, width, is_width_sure) if has_words else ("", line.split())
                )
                if len(values) != width:
                    raise ValueError
                vectors[row] = values
            except ValueError:
                held = f"a word and {width}" if has_words else width
                source = "the first line says" if size else "the first lines do"
                raise InputError(
                    f"{origin.file}, line {number} does not hold {held} numbers, as {source}. "
                    "Mend or remove it."
                ) from None
            words.append(word)
        columns = {WORDS: pa.array(words, pa.large_string())} if has_words else {}
        table = pa.table(columns | {VECTORS: as_column(vectors)})
        yield Batch(table, np.array([number for number, _ in chunk]), origin)
        count += len(chunk)
    if size and count != size[0]:
        raise InputError(
            f"{origin.file} says on its first line that it has {size[0]:,} words, but has "
            f"{count:,}. Get the whole file, or correct that line."
        )


def _split(line: str, width: int, is_width_sure: bool) -> tuple[str, list[str]]:
    """Return a line's word and its values. Raise a ValueError if it has too many of those."""
    # From the right, and on plain spaces only: some words hold a space of any sort.
    word, *values = line.rstrip().replace("\t", " ").rsplit(" ", width)
    ends_in_a_number = " " in word and _trailing_numbers(word) > 0
    if ends_in_a_number and (not is_width_sure or _ENDS_IN_A_VALUE.search(word)):
        raise ValueError
    return word, values


def _size_and_rows(head: list[str]) -> tuple[tuple[int, int] | None, list[str]]:
    """Return the number of words and their width, if word2vec's first line is there to say."""
    lines = [line for line in head if line.strip()]
    parts = lines[0].split() if len(lines) > 1 else []
    if len(parts) == 2 and all(map(str.isdecimal, parts)) and len(lines[1].split()) > 2:
        return (int(parts[0]), int(parts[1])), lines[1:]
    return None, lines


def _width(rows: list[str]) -> int:
    width = int(statistics.median(map(_trailing_numbers, rows)))
    firsts = {line.split()[0] for line in rows}
    are_names = len(firsts) == len(rows) > 2 and not any("." in first for first in firsts)
    if are_names and all("." in line for line in rows):  # Such as the numbers of a graph's nodes.
        return min(width, int(statistics.median(len(line.split()) for line in rows)) - 1)
    return width


def _trailing_numbers(line: str) -> int:
    return sum(1 for _ in takewhile(_is_float, reversed(line.split())))


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
