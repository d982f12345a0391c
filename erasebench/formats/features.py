"""Decide which columns are the vectors, and read them."""

import re
from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erasebench.arrays import Array
from erasebench.errors import InputError
from erasebench.formats.batch import VECTORS, Batch
from erasebench.formats.declared import declares_categories, declares_text
from erasebench.formats.numbers import (
    NO_NUMBER,
    holds_single_values,
    is_numeric,
    is_text,
    mostly,
    numbers,
    texts,
)
from erasebench.formats.vectors import is_vector, may_hide_vectors, vector_matrix
from erasebench.log import log, warn
from erasebench.text.wording import listed

_ID = re.compile(
    r"(?i:(.*[ _.-])?(ids?|uu?id|guid|key|no\.?|nr)|id[ _.-].*|idx|index|row([ _]?(id|number))?|#"
    r"|unnamed: .*|__index_level_\d+__|level_0)|.*[a-z](Id|ID)"
)
# A leading zero, or more digits than a float holds.
_IDENTIFIER = r"^(0\d+|\d{16,})$"
# So many rows in counting order are an index, whatever the column is called.
_COUNTED_ROWS = 20
_WIDEST_TUPLE = 4
_QUOTED = "digits that the file declares as text"


def has_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def choose_features(
    batch: Batch, taken: Collection[str], named: Sequence[str] = (), *, may_be_none: bool = False
) -> list[str]:
    """One column of vectors, or else every column of numbers that has no other role.

    If some are `named`, only those count, and also if they look like ids.
    """
    free = [name for name in (batch.matching(named) if named else batch.names) if name not in taken]
    vectors = [name for name in free if is_vector(batch, name)]
    if len(vectors) > 1 and VECTORS not in vectors:
        raise InputError(
            f"{batch.origin.file} has several columns of vectors: {listed(vectors)}. Name one "
            "with --features, or leave out the others with --ignore."
        )
    if vectors:
        chosen = [VECTORS if VECTORS in vectors else vectors[0]]
        reasons = {name: "beside the vectors" for name in free if name not in chosen}
        _require_no_mere_pair(batch, chosen[0], [*reasons])
    else:
        whys = ((name, _why_no_feature(batch, name, is_named=bool(named))) for name in free)
        reasons = {name: why for name, why in whys if why}
        chosen = [name for name in free if name not in reasons]
        _require_no_hidden_vectors(batch, [*reasons])
    if named and reasons and not may_be_none:
        name, why = next(iter(reasons.items()))
        raise InputError(
            f"--features names {name!r}, which is no column of numbers ({why}). Leave it out; or, "
            "if it holds categories, give --encode-categories."
        )
    if not (chosen or may_be_none):
        raise InputError(
            f"{batch.origin.file} has no column of numbers to use as features, among "
            f"{listed(batch.names)}. For text, give --text COLUMN and --encoder ID; for "
            "categories, --encode-categories; for numbers that are saved as text, --features."
        )
    log.info(f"Features of {batch.origin.file}: {listed(chosen, 24) or 'no numbers'}.")
    for reason in dict.fromkeys(e for e in reasons.values() if e != "text" or not may_be_none):
        names = [name for name in reasons if reasons[name] == reason]
        note = f"Not used as features ({reason}): {listed(names, 20)}."
        if reason == _QUOTED and not may_be_none:
            warn(f"{note} To use them as numbers, name the features with --features.")
        else:
            log.info(note)
    return chosen


def _require_no_mere_pair(batch: Batch, vectors: str, others: Sequence[str]) -> None:
    """A short list, such as a latitude and a longitude, may stand beside the real features."""
    if vectors in (VECTORS, batch.origin.obsm):
        return
    width = vector_matrix(batch.take(np.arange(min(len(batch.places), 50))), vectors).shape[1]
    if not 0 < width <= _WIDEST_TUPLE:
        return
    features = [name for name in others if not _why_no_feature(batch, name, is_named=False)]
    if len(features) > width:
        raise InputError(
            f"{batch.origin.file} has vectors of only {width} values in {vectors!r}, and also "
            f"these columns of numbers: {listed(features)}. Name the features with --features, or "
            "leave out the others with --ignore."
        )


def _require_no_hidden_vectors(batch: Batch, unused: Sequence[str]) -> None:
    """Other columns must never be erased or audited in place of vectors that were not read."""
    for name in unused:
        if may_hide_vectors(batch, name):
            raise InputError(
                f"{batch.origin.file}: the column {name!r} looks as if it held vectors, but not "
                "as one list of numbers in each row. Save them so, with a row for each vector. "
                "If it holds none, leave it out with --ignore."
            )


def feature_matrix(batch: Batch, names: Sequence[str]) -> Array:
    """Finite, or refused with the place of the first value that is not."""
    as_vectors = len(names) == 1 and (is_vector(batch, names[0]) or not len(batch.places))
    if as_vectors:
        matrix = vector_matrix(batch, names[0])
    elif len(names) == 1 and not holds_single_values(batch, names[0]):
        raise InputError(
            f"{batch.where(0, names[0])}, or a later one, does not hold one list of numbers. Save "
            "a row for each vector."
        )
    else:
        matrix = np.column_stack(
            [numbers(batch, e) for e in names] or [np.empty((len(batch.places), 0))]
        )
    faults = ~np.isfinite(matrix)
    if faults.any():
        row, column = map(int, np.unravel_index(faults.argmax(), matrix.shape))
        name = names[0 if as_vectors else column]
        if as_vectors and faults[row].all():
            raise InputError(
                f"{batch.where(row, name)}: there is no vector, as after a request that failed. "
                "Give one, or remove the row."
            )
        if as_vectors:
            fault = f"item {column} (from 0) of the vector is {matrix[row, column]}"
        else:
            written = texts(batch, name)[row].as_py()
            fault = f"{written[:40]!r} is no finite number" if written else "it is empty or NaN"
        others = [] if as_vectors else [e for e in compress(names, map(any, faults.T)) if e != name]
        more = f" These columns have such cells too: {listed(others, 200)}." if others else ""
        raise InputError(
            f"{batch.where(row, name)}: {fault}.{more} Give a number or remove the row; or, if a "
            "column is no feature, name it with --ignore, which also takes a pattern such as 'x*'."
        )
    return matrix


def _why_no_feature(batch: Batch, name: str, *, is_named: bool) -> str:
    kind = batch.column(name).type
    if not (is_text(kind) or is_numeric(kind) or pa.types.is_null(kind)):
        return "no numbers"
    written = texts(batch, name)
    is_filled = ~np.asarray(pc.is_in(pc.utf8_lower(written), pa.array(["", *NO_NUMBER])))
    if not is_filled.any():
        return "empty"
    if declares_categories(batch, name):
        return "declared as categories"
    is_floating = pa.types.is_floating(kind)
    if not (is_named or is_floating) and _is_identifier(written.filter(is_filled)):
        return "an id or index"
    if (
        has_id_name(name)
        and not is_named
        and not pc.any(pc.match_substring_regex(written, r"\d[.,]\d*[1-9]")).as_py()
    ):
        return "an id or index"
    values = numbers(batch, name)[is_filled]
    if not mostly(~np.isnan(values)):
        return "text"
    if declares_text(batch, name) and not is_named:
        return _QUOTED
    counts = len(values) >= _COUNTED_ROWS and (np.diff(np.sort(values)) == 1).all()
    return "an id or index" if counts and not is_named else ""


def _is_identifier(written: pa.Array) -> bool:
    has_only_digits = pc.all(pc.match_substring_regex(written, r"^\d+$")).as_py()
    return bool(has_only_digits and pc.any(pc.match_substring_regex(written, _IDENTIFIER)).as_py())
