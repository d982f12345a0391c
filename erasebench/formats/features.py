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
from erasebench.formats.numbers import NO_NUMBER, floats, is_numeric, is_text, numbers, texts
from erasebench.log import log
from erasebench.text.wording import listed

_ID = re.compile(
    r"(?i:(.*[ _.-])?(ids?|uu?id|guid|key|no\.?|nr)|id[ _.-].*|idx|index|row([ _]?(id|number))?|#"
    r"|unnamed: .*|__index_level_\d+__|level_0)|.*[a-z](Id|ID)"
)
_NUMBER, _DECIMAL = r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", r"[-+]?\d*\.\d+([eE][-+]?\d+)?"
# A leading zero, or more digits than a float holds.
_IDENTIFIER = r"^(0\d+|\d{16,})$"
_WRITTEN_VECTOR = (
    r"^(\w+\()?(\[\s*\x22?([-+]?[\d.]|(?i:nan|null)|np\.)|[{(]\s*[-+]?[\d.]+([eE][-+]?\d+)?,)"
    # Without brackets: two decimals or more, or more numbers than a telephone's or a thousand's.
    rf"|^({_NUMBER}[ ,;]+)*{_DECIMAL}[ ,;]+({_NUMBER}[ ,;]+)*{_DECIMAL}([ ,;]+{_NUMBER})*$"
    rf"|^{_NUMBER}( +{_NUMBER}){{6,}}$"
)
# What Python, NumPy, torch and SQL write around the numbers.
_WRAPPING = re.compile(r'(dtype|device|grad_fn|requires_grad)=[^,)]*|[a-z][\w.]*\(|[][(){},;"]')
# So many rows in counting order are an index, whatever the column is called.
_COUNTED_ROWS = 20


def has_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name))


def is_vector(batch: Batch, name: str) -> bool:
    column = batch.column(name)
    if is_text(column.type):
        return _mostly(np.asarray(pc.match_substring_regex(texts(batch, name), _WRITTEN_VECTOR)))
    return hasattr(column, "value_lengths") and is_numeric(column.type.value_type)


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
            f"{batch.origin.file} has several columns of vectors: {listed(vectors)}. Leave out all "
            "but one with --ignore."
        )
    if vectors:
        chosen = [VECTORS if VECTORS in vectors else vectors[0]]
        reasons = {name: "beside the vectors" for name in free if name not in chosen}
    else:
        whys = ((name, _why_no_feature(batch, name, is_named=bool(named))) for name in free)
        reasons = {name: why for name, why in whys if why}
        chosen = [name for name in free if name not in reasons]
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
            "categories, --encode-categories."
        )
    log.info(f"Features of {batch.origin.file}: {listed(chosen, 24) or 'no numbers'}.")
    for reason in dict.fromkeys(e for e in reasons.values() if e != "text" or not may_be_none):
        names = [name for name in reasons if reasons[name] == reason]
        log.info(f"Not used as features ({reason}): {listed(names, 20)}.")
    return chosen


def feature_matrix(batch: Batch, names: Sequence[str]) -> Array:
    """Finite, or refused with the place of the first value that is not."""
    as_vectors = len(names) == 1 and (is_vector(batch, names[0]) or not len(batch.places))
    if as_vectors:
        matrix = vector_matrix(batch, names[0])
    else:
        matrix = np.column_stack(
            [numbers(batch, e) for e in names] or [np.empty((len(batch.places), 0))]
        )
    faults = ~np.isfinite(matrix)
    if faults.any():
        row, column = map(int, np.unravel_index(faults.argmax(), matrix.shape))
        name = names[0 if as_vectors else column]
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


def vector_matrix(batch: Batch, name: str) -> Array:
    """Of a column of lists, which may be written as text. A missing vector is all NaN."""
    if not len(batch.places):
        return np.empty((0, 0))
    column = batch.column(name)
    if is_text(column.type):
        column = _parsed(batch, name)
    lengths = np.asarray(column.value_lengths().fill_null(0))
    width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
    if (odd := (lengths != width) & (lengths > 0)).any():
        row = int(odd.argmax())
        raise InputError(
            f"{batch.where(row, name)}: this vector has {lengths[row]} values, and the others "
            f"have {width}. Mend or remove the row."
        )
    values = floats(column.flatten()).reshape(-1, width)
    if lengths.all():
        return values
    matrix = np.full((len(lengths), width), np.nan, values.dtype)
    matrix[lengths > 0] = values
    return matrix


def _parsed(batch: Batch, name: str) -> pa.Array:
    """As JSON, Python or NumPy print a vector."""
    rows = []
    for row, text in enumerate(texts(batch, name).to_pylist()):
        try:
            rows.append(np.array(_WRAPPING.sub(" ", text).split(), float))
        except ValueError as error:
            raise InputError(
                f"{batch.where(row, name)} is no list of numbers ({error}). If it has '...', the "
                "vector was shortened when it was printed: save it with tolist()."
            ) from None
    return pa.array(rows, pa.large_list(pa.float64()))


def _why_no_feature(batch: Batch, name: str, *, is_named: bool) -> str:
    kind = batch.column(name).type
    if not (is_text(kind) or is_numeric(kind) or pa.types.is_null(kind)):
        return "no numbers"
    written = texts(batch, name)
    is_filled = ~np.asarray(pc.is_in(pc.utf8_lower(written), pa.array(["", *NO_NUMBER])))
    if not is_filled.any():
        return "empty"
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
    if not _mostly(~np.isnan(values)):
        return "text"
    counts = len(values) >= _COUNTED_ROWS and (np.diff(np.sort(values)) == 1).all()
    return "an id or index" if counts and not is_named else ""


def _is_identifier(written: pa.Array) -> bool:
    has_only_digits = pc.all(pc.match_substring_regex(written, r"^\d+$")).as_py()
    return bool(has_only_digits and pc.any(pc.match_substring_regex(written, _IDENTIFIER)).as_py())


def _mostly(flags: Array) -> bool:
    return bool(flags.sum() > len(flags) / 2)
