"""The text formats of word2vec and GloVe: a word and its numbers on each line."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np
import pyarrow as pa

from erasebench.errors import InputError
from erasebench.formats.batch import VECTORS, Batch, Origin, as_column, batch_rows

WORDS = "word"


def looks_like_word_vectors(head: list[str]) -> bool:
    lines = _filled(head)
    rows = lines[1:] if _stated_size(lines) else lines
    has_tabs = any(line.count("\t") > 1 for line in rows)
    # A table of words and numbers has words in several columns.
    is_table = sum(len(line.split()) - _trailing_numbers(line) > 1 for line in rows) > len(rows) / 2
    return (
        bool(rows)
        and not (has_tabs or is_table)
        and all(_trailing_numbers(line) >= 2 for line in rows[:3])
    )


def word_vector_batches(head: list[str], rest: Iterable[str], origin: Origin) -> Iterator[Batch]:
    size = _stated_size(_filled(head))
    rows = _filled(head)[bool(size) :]
    width = size[1] if size else int(np.median([_trailing_numbers(line) for line in rows]))
    firsts = {line.split()[0] for line in rows}
    are_names = len(firsts) == len(rows) > 2 and not any("." in each for each in firsts)
    if not size and are_names and all("." in line for line in rows):  # Such as a graph's nodes.
        width = min(width, int(np.median([len(line.split()) for line in rows])) - 1)
    has_words = any(len(line.split()) > width for line in rows)  # numpy.savetxt writes none.
    numbered = ((number, line) for number, line in enumerate(chain(head, rest), 1) if line.strip())
    lines, count = islice(numbered, bool(size), None), 0
    while chunk := list(islice(lines, batch_rows(width))):
        words, vectors = [], np.empty((len(chunk), width))
        for row, (number, line) in enumerate(chunk):
            # From the right, and on plain spaces only: some words hold a space of any sort.
            parts = (
                line.rstrip().replace("\t", " ").rsplit(" ", width) if has_words else line.split()
            )
            try:
                if len(parts) != width + has_words:
                    raise ValueError
                if has_words and " " in parts[0] and _trailing_numbers(parts[0]):
                    raise ValueError
                vectors[row] = parts[has_words:]
            except ValueError:
                held = f"a word and {width}" if has_words else width
                raise InputError(
                    f"{origin.file}, line {number} does not hold {held} numbers, as the first "
                    "lines do. Mend or remove it."
                ) from None
            words.append(parts[0])
        columns = {WORDS: pa.array(words, pa.large_string())} if has_words else {}
        table = pa.table(columns | {VECTORS: as_column(vectors)})
        yield Batch(table, np.array([number for number, _ in chunk]), origin)
        count += len(chunk)
    if size and count != size[0]:
        raise InputError(
            f"{origin.file} says on its first line that it has {size[0]:,} words, but has "
            f"{count:,}. Get the whole file, or correct that line."
        )


def _filled(head: list[str]) -> list[str]:
    return [line for line in head if line.strip()]


def _stated_size(lines: list[str]) -> tuple[int, int] | None:
    """word2vec's first line: the number of words, and their width."""
    parts = lines[0].split() if len(lines) > 1 else []
    if len(parts) == 2 and all(map(str.isdecimal, parts)) and len(lines[1].split()) > 2:
        return int(parts[0]), int(parts[1])
    return None


def _trailing_numbers(line: str) -> int:
    return sum(1 for _ in takewhile(_is_float, reversed(line.split())))


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
