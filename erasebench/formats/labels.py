"""From columns to a concept or a task, with every choice told."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import MOST_INFERRED_CLASSES, Concept, Kind
from erasebench.errors import InputError
from erasebench.formats.batch import Batch, folded
from erasebench.formats.declared import declares_categories, declares_text
from erasebench.formats.numbers import NO_NUMBER, is_numeric, numbers, texts
from erasebench.formats.vectors import is_vector, vector_matrix
from erasebench.limits import MOST_CLASSES
from erasebench.log import log, warn
from erasebench.text.wording import listed

# A column with at least this share of numbers is taken for one of numbers with mistakes.
_NEARLY_ALL = 0.9


def read_labels(batch: Batch, names: Sequence[str], kind: Kind | None) -> Concept:
    """Several columns give an intersection if all hold classes, and otherwise a vector.

    Each of them is then also kept as an attribute, so that it can be audited alone.
    """
    named: dict[str, pd.DataFrame] = {}
    declared = kind
    for name in names:
        if is_vector(batch, name) and not declares_categories(batch, name):
            matrix = vector_matrix(batch, name)
            named[name] = pd.DataFrame(matrix).add_prefix(f"{name}[").add_suffix("]")
            kind = kind or "vector"
        else:
            named[name] = _column(batch, name, kind).to_frame(name)
    frame = pd.concat(named.values(), axis=1)
    concept = _combined(frame, names, kind)
    if len(names) > 1:
        concept.attributes = _attributes(named, declared)
        _add_combination_of_classes(concept)
    elif concept.kind == "vector":
        add_dimensions_as_attributes(concept, declared, are_named=False)
    return concept


def add_dimensions_as_attributes(concept: Concept, kind: Kind | None, *, are_named: bool) -> None:
    """Have a vector's dimensions audited alone too, if they were named or some hold classes."""
    if len({*concept.dimensions}) < len(concept.dimensions):
        raise InputError(
            f"Two of the columns {listed(concept.dimensions)} share a name. Rename one."
        )
    frame = pd.DataFrame(concept.values, columns=[*concept.dimensions])
    attributes = _attributes({name: frame[[name]] for name in concept.dimensions}, kind)
    has_classes = any(attribute.classes for attribute in attributes.values())
    if has_classes or (are_named and len(concept.dimensions) > 1):
        concept.attributes = attributes
    if are_named:
        _add_combination_of_classes(concept)


def _add_combination_of_classes(concept: Concept) -> None:
    """A vector is audited by its dimensions, which would miss what classes only show together."""
    columns = {
        name: pd.Series(np.array([*attribute.classes, None], object)[attribute.values])
        for name, attribute in concept.attributes.items()
        if attribute.classes
    }
    if concept.kind == "vector" and len(columns) > 1:
        combination = Concept(_intersection(pd.DataFrame(columns)), "categorical")
        if len(combination.classes) <= MOST_CLASSES:
            concept.attributes[" & ".join(columns)] = combination


def _combined(frame: pd.DataFrame, names: Sequence[str], kind: Kind | None) -> Concept:
    is_one_column = frame.shape[1] == 1
    if kind is None:
        has_classes = all(_holds_classes(frame[name]) for name in frame)
        kind = "categorical" if has_classes else "continuous" if is_one_column else "vector"
    if kind == "categorical":
        return Concept(_intersection(frame), kind)
    if kind == "continuous":
        if not is_one_column:
            raise InputError(f"{listed(names)} give several numbers per row. Use --kind vector.")
        return Concept(frame, kind)
    return Concept(pd.concat([_as_numbers(frame[name]) for name in frame], axis=1), kind)


def _attributes(named: Mapping[str, pd.DataFrame], declared: Kind | None) -> dict[str, Concept]:
    """Return each attribute that varies, as the concept that it would be if it were alone."""
    attributes = {}
    for name, columns in named.items():
        distinct, kind = columns.nunique().max(), declared
        if columns.shape[1] > 1:
            kind = "vector"
        elif declared == "vector":  # Numbers stay numbers, but two values can only be classes.
            has_classes = distinct == 2 or columns.dtypes.iloc[0] == np.dtype(object)
            kind = "categorical" if has_classes else "continuous"
        if distinct > 1:
            attributes[name] = _combined(columns, [name], kind)
        else:
            log.info(f"{name} does not vary, so it has no leakage of its own.")
    return attributes


def _column(batch: Batch, name: str, kind: Kind | None) -> "pd.Series":
    """Floats if it holds numbers, and otherwise one spelling for each class."""
    written = np.array(texts(batch, name).to_pylist(), object)
    keys = {text: folded(text) for text in set(written)}
    if kind in (None, "categorical"):
        if declares_categories(batch, name):
            return _declared_classes(batch, name, written)
        is_text = declares_text(batch, name, may_be_measurements=kind is None)
        if is_text or {*keys.values()} <= {"true", "false", ""}:
            return _classes(written, keys, name)
    values = numbers(batch, name).astype(np.float64)
    is_marker = np.array([keys[text] in NO_NUMBER for text in written], bool)
    is_word = ~np.isfinite(values) & ~is_marker & (written != "")
    is_quantity = kind == "continuous" or (
        kind != "categorical"
        and is_word.sum() <= (1 - _NEARLY_ALL) * np.isfinite(values).sum()
        and not _holds_classes(pd.Series(values))
    )
    if is_word.any() and is_quantity:
        row = int(is_word.argmax())
        raise InputError(
            f"{batch.where(row, name)}: {written[row][:40]!r} is no finite number. Correct or "
            "empty the cell; or, if the column holds classes, give --kind categorical."
        )
    if is_word.any() or not np.isfinite(values).any():
        return _classes(written, keys, name)
    if is_marker.any():
        markers = listed([repr(each) for each in sorted(set(written[is_marker]))])
        log.info(
            f"{name}: {is_marker.sum():,} cells of {markers} among numbers are taken as empty."
        )
    return pd.Series(values)


def _declared_classes(batch: Batch, name: str, written: Array) -> "pd.Series":
    """Return each category as it is spelt, even if another is spelt nearly alike."""
    column = batch.column(name)
    if is_numeric(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    spellings = Counter(map(folded, set(written)))
    if alike := sorted(text for text in set(written) if spellings[folded(text)] > 1):
        warn(
            f"{name}: the file declares {listed([*map(repr, alike)])} as different categories. If "
            "they are not, merge them."
        )
    return pd.Series([text or None for text in written], dtype=object)


def _classes(written: Array, keys: dict[str, str], name: str) -> "pd.Series":
    """Return the commonest spelling of each row's class. Texts with one key are one class."""
    # A word among numbers made text of them all, and some may have been written as floats.
    if any(re.search(r"[^\W\d]", text) for text in keys):
        whole = {text: text.partition(".")[0] for text in keys if re.fullmatch(r"-?\d+\.0*", text)}
        keys = keys | whole
    counts, spellings = Counter(written), defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings[keys[text]].append(text)
    for key, forms in spellings.items():
        if len(forms) > 1:
            log.info(f"{name}: {listed([*map(repr, forms)])} are taken as one class, {forms[0]!r}.")
        if key in NO_NUMBER:
            log.info(f"{name}: {forms[0]!r} is a class. If it means 'unknown', empty those cells.")
    return pd.Series([spellings[keys[text]][0] or None for text in written], dtype=object)


def _holds_classes(column: "pd.Series") -> bool:
    if column.dtype == object:
        return True
    distinct = column.dropna().unique()
    return len(distinct) <= MOST_INFERRED_CLASSES and bool((distinct % 1 == 0).all())


def _intersection(frame: pd.DataFrame) -> Array:
    columns = [[_class_name(value) for value in frame[name]] for name in frame]
    if len(columns) == 1:
        return np.array(columns[0], object)
    rows = zip(*columns, strict=True)
    return np.array([None if None in row else " & ".join(map(str, row)) for row in rows], object)


def _class_name(value: str | float | None) -> str | float | None:
    if isinstance(value, float):
        return None if np.isnan(value) else int(value) if value.is_integer() else value
    return value


def _as_numbers(column: "pd.Series") -> pd.DataFrame:
    """Classes within a vector become indicators."""
    if column.dtype != object:
        return column.to_frame()
    if column.nunique() > MOST_INFERRED_CLASSES:
        raise InputError(
            f"{column.name} has {column.nunique():,} classes, too many to be part of a vector. "
            "Merge them, or erase this column by itself."
        )
    indicators = pd.get_dummies(column, prefix=str(column.name), prefix_sep="=", dtype=float)
    return indicators.iloc[:, int(column.nunique() == 2) :].where(column.notna(), axis=0)
