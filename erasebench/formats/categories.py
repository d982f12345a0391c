"""Columns of categories and of text as numbers: for an eraser's input, and for an audit."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OneHotEncoder

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.declared import declares_categories
from erasebench.formats.features import has_id_name
from erasebench.formats.numbers import holds_single_values, numbers, texts
from erasebench.formats.vectors import is_vector, vector_matrix

#: Of one column. Rarer ones, like unseen ones, get a 0 in all its columns.
MOST_CATEGORIES = 100
_MOST_WORDS, _BINS = 500, 10
_WORD = re.compile(r"[^\W\d_]+|\d+")
_LONGEST_NAME = 40


def cells_of(batch: Batch, name: str) -> Array:
    return np.array(texts(batch, name).to_pylist(), object)


def is_categorical(batch: Batch, name: str) -> bool:
    """Whether the file declares categories, or the values repeat as categories do."""
    if not holds_single_values(batch, name) or has_id_name(name) or is_vector(batch, name):
        return False
    if declares_categories(batch, name):
        return len({*cells_of(batch, name)}) > 1
    counts = [count for _, count in Counter(cells_of(batch, name)).most_common(MOST_CATEGORIES)]
    repeated = sum(count for count in counts if count > 1)
    return len(counts) > 1 and repeated >= 0.8 * len(batch.places) >= 1.6 * len(counts)


def fitted_categories(batch: Batch, name: str, rows: Array) -> list[str]:
    """Those of these rows. An empty cell is a category too."""
    encoder = OneHotEncoder(max_categories=MOST_CATEGORIES + 1)
    [found] = encoder.fit(cells_of(batch, name)[rows, None]).categories_
    [rare] = encoder.infrequent_categories_
    return [each for each in found if rare is None or each not in rare]


def indicators(batch: Batch, categories: Mapping[str, Sequence[str]]) -> Array:
    if not (categories and len(batch.places)):
        return np.empty((len(batch.places), sum(map(len, categories.values()))), np.float32)
    cells = np.column_stack([cells_of(batch, name) for name in batch.find(categories)])
    encoder = OneHotEncoder(
        categories=[*map(list, categories.values())],
        handle_unknown="ignore",
        sparse_output=False,
        dtype=np.float32,
    )
    return np.asarray(encoder.fit_transform(cells))


def readable(batch: Batch, name: str, train: Array) -> Array | None:
    """What a reader could learn from a column of any sort, as fitted on these rows."""
    if is_vector(batch, name):
        with suppress(InputError):  # Lists of many lengths, such as tokens, are read as text.
            return np.nan_to_num(vector_matrix(batch, name), posinf=0, neginf=0)
    if not holds_single_values(batch, name):
        cells = np.array([*map(str, batch.column(name).to_pylist())], object)
    elif is_categorical(batch, name):
        return indicators(batch, {name: fitted_categories(batch, name, train)})
    elif (known := np.isfinite(values := numbers(batch, name)))[train].mean() > 0.5:
        # Also in steps, since a linear attacker would miss any other shape.
        seen = values[train][known[train]]
        edges = np.unique(np.quantile(seen, np.arange(1, _BINS) / _BINS))
        centred = np.where(known, values - np.median(seen), 0).clip(-1e30, 1e30)
        return np.column_stack([centred, values[:, None] > edges, known]).astype(np.float32)
    else:
        cells = cells_of(batch, name)
    words = CountVectorizer(
        analyzer=_clues, binary=True, min_df=3, max_features=_MOST_WORDS, dtype=np.float32
    )
    try:
        return np.asarray(words.fit(cells[train]).transform(cells).toarray())
    except ValueError:  # No word recurs.
        return None


def _clues(text: str) -> list[str]:
    """Return a text's words. A name or an id also tells by its ends, and by being there at all."""
    clues = _WORD.findall(text.lower())
    if len(text) <= _LONGEST_NAME:
        clues += [f"^{text[:1]}", f"^{text[:2]}", f"{text[-1:]}$", f"{len(text)} characters"]
    return clues
