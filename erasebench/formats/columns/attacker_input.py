"""Turn a column of any sort into numbers, so that an attacker can try to read the concept from it.

An attacker is a model that is trained to predict the concept. The audit attacks each column that
is written beside the erased vectors, since such a column may give the concept away.
"""

import re
from contextlib import suppress

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.categories import fit_categories, is_categorical
from erasebench.formats.columns.one_hot import one_hot_encode
from erasebench.formats.columns.values import (
    column_as_numbers,
    column_as_strings,
    holds_single_values,
)
from erasebench.formats.columns.vectors import holds_vectors, vector_matrix

_N_BINS = 10
# Larger numbers are clipped, so that they stay finite as float32.
_LARGEST_NUMBER = 1e30
_MOST_TOKENS = 500
_FEWEST_ROWS_PER_TOKEN = 3
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
# A text up to this long may be a name or an id.
_LONGEST_NAME = 40


def encode_for_attackers(batch: Batch, name: str, train: Array) -> Array | None:
    """Return a matrix that encodes a column, with one row for each row of the batch.

    Categories, bins and vocabulary are fitted on the rows with the indices `train`. Return None
    for a column of text in which no token recurs.
    """
    if holds_vectors(batch, name):
        with suppress(InputError):  # Lists of many lengths, such as tokens, are read as text.
            return np.nan_to_num(vector_matrix(batch, name), posinf=0, neginf=0)
    if not holds_single_values(batch, name):
        texts = np.array([str(value) for value in batch.column(name).to_pylist()], object)
        return _encode_texts(texts, train)
    if is_categorical(batch, name):
        return one_hot_encode(batch, {name: fit_categories(batch, name, train)})
    values = column_as_numbers(batch, name)
    is_mostly_numbers = np.isfinite(values)[train].mean() > 0.5
    if is_mostly_numbers:
        return _encode_numbers(values, train)
    return _encode_texts(column_as_strings(batch, name), train)


def _encode_numbers(values: Array, train: Array) -> Array:
    """Encode each number as its offset from the median, a flag per decile, and whether it is known.

    A decile's flag is 1 if the number exceeds that decile of the `train` rows. Without those flags,
    a linear attacker would miss any relation that is not linear.
    """
    is_known = np.isfinite(values)
    train_values = values[train][is_known[train]]
    deciles = np.unique(np.quantile(train_values, np.arange(1, _N_BINS) / _N_BINS))
    centred = np.where(is_known, values - np.median(train_values), 0)
    centred = centred.clip(-_LARGEST_NUMBER, _LARGEST_NUMBER)
    return np.column_stack([centred, values[:, None] > deciles, is_known]).astype(np.float32)


def _encode_texts(texts: Array, train: Array) -> Array | None:
    """Encode which of the commonest tokens each text has. Return None if no token recurs."""
    vectorizer = CountVectorizer(
        analyzer=_tokenise,
        binary=True,
        min_df=_FEWEST_ROWS_PER_TOKEN,
        max_features=_MOST_TOKENS,
        dtype=np.float32,
    )
    try:
        return np.asarray(vectorizer.fit(texts[train]).transform(texts).toarray())
    except ValueError:  # The vocabulary is empty.
        return None


def _tokenise(text: str) -> list[str]:
    """Return a text's words and numbers.

    A short text also gets tokens for its first and last characters and its length. These can give
    the concept away in a name or an id, as can the mere fact that the field is filled.
    """
    tokens = _WORD_OR_NUMBER.findall(text.lower())
    if len(text) <= _LONGEST_NAME:
        tokens += [f"^{text[:1]}", f"^{text[:2]}", f"{text[-1:]}$", f"{len(text)} characters"]
    return tokens
