"""Decide which columns are the features, and read them as a matrix.

The features are what an eraser takes: either one column of vectors, or several columns of numbers.
"""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.declared_types import declares_categories, declares_text
from erasebench.formats.columns.hidden_vectors import may_hide_vectors
from erasebench.formats.columns.values import (
    MISSING_MARKERS,
    column_as_numbers,
    column_as_text,
    holds_single_values,
    is_mostly_true,
    is_numeric,
    is_text,
)
from erasebench.formats.columns.vectors import holds_vectors, vector_matrix
from erasebench.formats.names import VECTORS
from erasebench.log import log, warn
from erasebench.text.wording import format_list

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(ids?|uu?id|guid|key|no\.?|nr)|id[ _.-].*|idx|index|row([ _]?(id|number))?|#"
    r"|unnamed: .*|__index_level_\d+__|level_0)|.*[a-z](Id|ID)"
)
# Digits are a code, such as a postcode, if they have a leading zero or are too many for a float.
_CODE = r"^(0\d+|\d{16,})$"
# A number that is not whole. A column that has one is no id, whatever its name.
_FRACTION = r"\d[.,]\d*[1-9]"
# This many consecutive numbers, in any order, are an index, whatever the column is called.
_FEWEST_INDEX_ROWS = 20
# A vector up to this wide may be a mere tuple, such as a latitude and a longitude.
_WIDEST_TUPLE = 4
_ROWS_TO_MEASURE_WIDTH = 50

# Some of the reasons why a column is no feature, as messages give them.
_IS_ID = "an id or index"
_IS_TEXT = "text"
_IS_DECLARED_TEXT = "digits that the file declares as text"

_HOW_TO_MEND_A_VALUE = (
    "Give a number or remove the row; or, if a column is no feature, name it with --ignore, which "
    "also takes a pattern such as 'x*'."
)


def has_id_name(name: str) -> bool:
    """Tell whether a column is named like an id or an index, as `user_id` and `Unnamed: 0` are."""
    return bool(_ID_NAME.fullmatch(name))


def choose_features(
    batch: Batch, taken: Collection[str], named: Sequence[str] = (), *, may_be_none: bool = False
) -> list[str]:
    """Return the one column of vectors, or else all columns of numbers, and log the choice.

    Args:
        taken: columns that have another use, such as the concept's. They are never chosen.
        named: the names or patterns of `--features`. If there are any, only those columns are
            considered, and they count even if they look like ids.
        may_be_none: categories will become features later, so the result may be empty.
    """
    if named:
        considered = batch.matching(named)
        # A pattern such as "*" means the columns. A data frame's index must be named in full.
        taken = {*taken, *(batch.origin.index_columns - set(named))}
    else:
        considered = batch.names
        taken = {*taken, *batch.origin.index_columns}
    candidates = [name for name in considered if name not in taken]
    vector_column = _choose_vector_column(batch, candidates)
    if vector_column is not None:
        rejected = {name: "beside the vectors" for name in candidates if name != vector_column}
        _require_more_than_a_tuple(batch, vector_column, list(rejected))
    else:
        rejected = _reject_columns(batch, candidates, are_named=bool(named))
        _require_no_hidden_vectors(batch, list(rejected))
    features = [name for name in candidates if name not in rejected]

    if named and rejected and not may_be_none:
        name, reason = next(iter(rejected.items()))
        raise InputError(
            f"--features names {name!r}, which is no column of numbers ({reason}). Leave it out; "
            "or, if it holds categories, give --encode-categories."
        )
    if not features and not may_be_none:
        raise InputError(
            f"{batch.origin.file} has no column of numbers to use as features, among "
            f"{format_list(batch.names)}. For text, give --text COLUMN and --encoder ID; for "
            "categories, --encode-categories; for numbers that are saved as text, --features."
        )
    log.info(f"Features of {batch.origin.file}: {format_list(features, 24) or 'no numbers'}.")
    _log_rejected_columns(rejected, encodes_categories=may_be_none)
    return features


def _choose_vector_column(batch: Batch, candidates: Sequence[str]) -> str | None:
    """Return the candidate column that holds vectors, or None if none does.

    If several do, return the one named `X`, or else raise an InputError.
    """
    vector_columns = [name for name in candidates if holds_vectors(batch, name)]
    if VECTORS in vector_columns:
        return VECTORS
    if len(vector_columns) > 1:
        raise InputError(
            f"{batch.origin.file} has several columns of vectors: {format_list(vector_columns)}. "
            "Name one with --features, or leave out the others with --ignore."
        )
    return vector_columns[0] if vector_columns else None


def _require_more_than_a_tuple(batch: Batch, vector_column: str, others: Sequence[str]) -> None:
    """Raise an InputError if the vectors are tiny, and have fewer values than there are numbers.

    The numbers are the numeric columns among `others`. They may then be the real features, and the
    vectors just a latitude and a longitude, say.
    """
    if vector_column in (VECTORS, batch.origin.obsm):
        return
    first_rows = batch.take(np.arange(min(batch.n_rows, _ROWS_TO_MEASURE_WIDTH)))
    width = vector_matrix(first_rows, vector_column).shape[1]
    if not 0 < width <= _WIDEST_TUPLE:
        return
    rejected = _reject_columns(batch, others, are_named=False)
    number_columns = [name for name in others if name not in rejected]
    if len(number_columns) > width:
        raise InputError(
            f"{batch.origin.file} has vectors of only {width} values in {vector_column!r}, and "
            f"also these columns of numbers: {format_list(number_columns)}. Name the features with "
            "--features, or leave out the others with --ignore."
        )


def _require_no_hidden_vectors(batch: Batch, unused: Sequence[str]) -> None:
    """Raise an InputError if one of the unused columns seems to hold vectors that were not read.

    Other columns must never be erased or audited in place of the real vectors.
    """
    for name in unused:
        if may_hide_vectors(batch, name):
            raise InputError(
                f"{batch.origin.file}: the column {name!r} looks as if it held vectors, but not "
                "as one list of numbers in each row. Save them so, with a row for each vector. "
                "If it holds none, leave it out with --ignore."
            )


def _reject_columns(batch: Batch, names: Sequence[str], *, are_named: bool) -> dict[str, str]:
    """Map each of these columns that cannot be a feature to the reason.

    `are_named` says that the user asked for these columns with `--features`.
    """
    reasons = {}
    for name in names:
        reason = _reason_to_reject(batch, name, is_named=are_named)
        if reason is not None:
            reasons[name] = reason
    return reasons


def _reason_to_reject(batch: Batch, name: str, *, is_named: bool) -> str | None:
    """Return why a column is no feature, or None if it is one.

    A column that the user has named is not rejected for looking like an id, or for being declared
    as text.
    """
    data_type = batch.column(name).type
    if not (is_text(data_type) or is_numeric(data_type) or pa.types.is_null(data_type)):
        return "no numbers"
    texts = column_as_text(batch, name)
    is_filled = ~np.asarray(pc.is_in(pc.utf8_lower(texts), pa.array(["", *MISSING_MARKERS])))
    if not is_filled.any():
        return "empty"
    if declares_categories(batch, name):
        return "declared as categories"
    if not is_named:
        if not pa.types.is_floating(data_type) and _are_codes(texts.filter(is_filled)):
            return _IS_ID
        if has_id_name(name) and not pc.any(pc.match_substring_regex(texts, _FRACTION)).as_py():
            return _IS_ID
    values = column_as_numbers(batch, name)[is_filled]
    if not is_mostly_true(~np.isnan(values)):
        return _IS_TEXT
    if is_named:
        return None
    if declares_text(batch, name):
        return _IS_DECLARED_TEXT
    if len(values) >= _FEWEST_INDEX_ROWS and (np.diff(np.sort(values)) == 1).all():
        return _IS_ID
    return None


def _are_codes(texts: pa.Array) -> bool:
    """Tell whether all texts are digits, and some have a leading zero or over 15 digits."""
    are_all_digits = pc.all(pc.match_substring_regex(texts, r"^\d+$")).as_py()
    return bool(are_all_digits and pc.any(pc.match_substring_regex(texts, _CODE)).as_py())


def _log_rejected_columns(reasons: Mapping[str, str], *, encodes_categories: bool) -> None:
    """Tell the user which columns are no features, in one message for each reason."""
    for reason in dict.fromkeys(reasons.values()):
        if reason == _IS_TEXT and encodes_categories:
            continue  # These columns may still become features, as categories.
        names = [name for name in reasons if reasons[name] == reason]
        message = f"Not used as features ({reason}): {format_list(names, 20)}."
        if reason == _IS_DECLARED_TEXT and not encodes_categories:
            warn(f"{message} To use them as numbers, name the features with --features.")
        else:
            log.info(message)


def feature_matrix(batch: Batch, names: Sequence[str]) -> Array:
    """Return one column of vectors, or several columns of numbers, as a matrix.

    Raise an InputError that locates the first value that is missing or not finite.
    """
    if not names:
        return np.empty((batch.n_rows, 0))
    if len(names) == 1:
        [name] = names
        if holds_vectors(batch, name) or batch.n_rows == 0:
            matrix = vector_matrix(batch, name)
            _require_finite_vectors(batch, name, matrix)
            return matrix
        if not holds_single_values(batch, name):
            raise InputError(
                f"{batch.where(0, name)}, or a later one, does not hold one list of numbers. Save "
                "a row for each vector."
            )
    matrix = np.column_stack([column_as_numbers(batch, name) for name in names])
    _require_finite_numbers(batch, names, matrix)
    return matrix


def _require_finite_vectors(batch: Batch, name: str, matrix: Array) -> None:
    """Raise an InputError at the first vector that is missing, or has NaN or an infinity."""
    is_bad = ~np.isfinite(matrix)
    if not is_bad.any():
        return
    row, index = divmod(int(is_bad.argmax()), matrix.shape[1])
    if is_bad[row].all():
        raise InputError(
            f"{batch.where(row, name)}: there is no vector, as after a request that failed. "
            "Give one, or remove the row."
        )
    raise InputError(
        f"{batch.where(row, name)}: item {index} (from 0) of the vector is {matrix[row, index]}. "
        f"{_HOW_TO_MEND_A_VALUE}"
    )


def _require_finite_numbers(batch: Batch, names: Sequence[str], matrix: Array) -> None:
    """Raise an InputError at the first value that is no finite number, and name other such columns.

    `names` has the name of each column of the matrix.
    """
    is_bad = ~np.isfinite(matrix)
    if not is_bad.any():
        return
    row, column = divmod(int(is_bad.argmax()), matrix.shape[1])
    name = names[column]
    text = column_as_text(batch, name)[row].as_py()
    problem = f"{text[:40]!r} is no finite number." if text else "it is empty or NaN."
    bad_columns = [names[index] for index in np.flatnonzero(is_bad.any(axis=0)).tolist()]
    others = [other for other in bad_columns if other != name]
    if others:
        problem += f" These columns have such values too: {format_list(others, 200)}."
    raise InputError(f"{batch.where(row, name)}: {problem} {_HOW_TO_MEND_A_VALUE}")
