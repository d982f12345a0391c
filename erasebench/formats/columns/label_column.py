"""Read one column of labels as numbers or as classes, and merge the spellings of each class."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import MOST_INFERRED_CLASSES, Kind
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.declared_types import declares_categories, declares_text
from erasebench.formats.columns.values import (
    MISSING_MARKERS,
    column_as_numbers,
    column_as_strings,
    is_numeric,
)
from erasebench.formats.names import normalise_text
from erasebench.log import log, warn
from erasebench.text.wording import format_list

# If about this share of a column's values or more are numbers, its words are taken for mistakes.
_SHARE_OF_NUMBERS_IN_A_QUANTITY = 0.9
_LETTER = re.compile(r"[^\W\d]")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0*")


def read_label_column(batch: Batch, name: str, kind: Kind | None) -> "pd.Series":
    """Return a column's labels: floats if it holds numbers, and otherwise names of classes.

    `kind` is the kind of concept that the column is for, if that is known. A missing label is NaN
    among floats, and None among names.
    """
    texts = column_as_strings(batch, name)
    normalised = {text: normalise_text(text) for text in set(texts)}
    if kind in (None, "categorical"):
        if declares_categories(batch, name):
            return _declared_classes(batch, name, texts)
        is_text = declares_text(batch, name, may_be_measurements=kind is None)
        is_boolean = set(normalised.values()) <= {"true", "false", ""}
        if is_text or is_boolean:
            return _merge_spellings(texts, normalised, name)

    values = column_as_numbers(batch, name).astype(np.float64)
    is_missing_marker = np.array([normalised[text] in MISSING_MARKERS for text in texts], bool)
    is_word = ~np.isfinite(values) & ~is_missing_marker & (texts != "")
    if is_word.any() and _must_be_numbers(values, is_word, kind):
        row = int(is_word.argmax())
        raise InputError(
            f"{batch.where(row, name)}: {texts[row][:40]!r} is no finite number. Correct or "
            "empty the field; or, if the column holds classes, give --kind categorical."
        )
    if is_word.any() or not np.isfinite(values).any():
        return _merge_spellings(texts, normalised, name)
    if is_missing_marker.any():
        markers = format_list([repr(marker) for marker in sorted(set(texts[is_missing_marker]))])
        n_missing = is_missing_marker.sum()
        log.info(f"{name}: {n_missing:,} values of {markers} among numbers are taken as empty.")
    return pd.Series(values)


def holds_classes(labels: "pd.Series") -> bool:
    """Tell whether labels are classes: either names, or just a few different whole numbers."""
    if labels.dtype == object:
        return True
    distinct = labels.dropna().unique()
    return len(distinct) <= MOST_INFERRED_CLASSES and bool((distinct % 1 == 0).all())


def _must_be_numbers(values: Array, is_word: Array, kind: Kind | None) -> bool:
    """Tell whether a column is a quantity, so that any word in it is a mistake and no class."""
    if kind == "continuous":
        return True
    if kind == "categorical":
        return False
    has_few_words = (
        is_word.sum() <= (1 - _SHARE_OF_NUMBERS_IN_A_QUANTITY) * np.isfinite(values).sum()
    )
    return bool(has_few_words) and not holds_classes(pd.Series(values))


def _declared_classes(batch: Batch, name: str, texts: Array) -> "pd.Series":
    """Return each row's declared category as it is spelt.

    Warn if two categories differ only in case or spacing. `texts` is the column as strings.
    """
    column = batch.column(name)
    if is_numeric(column.type):
        return pd.Series(column.to_pylist(), dtype=object)
    categories = set(texts)
    n_spellings = Counter(normalise_text(text) for text in categories)
    alike = sorted(text for text in categories if n_spellings[normalise_text(text)] > 1)
    if alike:
        warn(
            f"{name}: the file declares {format_list([repr(text) for text in alike])} as different "
            "categories. If they are not, merge them."
        )
    return pd.Series([text or None for text in texts], dtype=object)


def _merge_spellings(texts: Array, normalised: dict[str, str], name: str) -> "pd.Series":
    """Return each row's class in its commonest spelling, and log which spellings were merged.

    `normalised` maps each text to its normal form. Texts that share one are the same class.
    `name` is the column's name, for the log.
    """
    # In a column that has words, numbers are text too. Merge "1.0" with "1", as numbers would be.
    if any(_LETTER.search(text) for text in normalised):
        integers = {
            text: text.partition(".")[0] for text in normalised if _WHOLE_FLOAT.fullmatch(text)
        }
        normalised = normalised | integers

    counts = Counter(texts)
    spellings_by_class = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        spellings_by_class[normalised[text]].append(text)

    class_names = {}
    for normal_form, spellings in spellings_by_class.items():
        commonest = spellings[0]
        class_names[normal_form] = commonest or None
        if len(spellings) > 1:
            merged = format_list([repr(spelling) for spelling in spellings])
            log.info(f"{name}: {merged} are taken as one class, {commonest!r}.")
        if normal_form in MISSING_MARKERS:
            log.info(
                f"{name}: {commonest!r} is a class. If it means 'unknown', empty those fields."
            )
    return pd.Series([class_names[normalised[text]] for text in texts], dtype=object)
