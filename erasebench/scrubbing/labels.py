"""Read the labels that a user gives for texts: one for a whole text, or spans within it."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, as_concept
from erasebench.errors import InputError

#: An entry for each text: a label, None, or a list of `(start, end, label)`.
Labels = Collection[Any] | Tensor | Concept


class Span(NamedTuple):
    """The characters `text[start:end]` of a text, or those positions of a tensor."""

    start: int
    end: int

    def __str__(self) -> str:
        return f"({self.start}, {self.end})"


@dataclass(frozen=True)
class TextLabels:
    """The labels of all texts in one sequence, and which text or span each belongs to."""

    #: Every label, in the order of the texts, and within a text in the order of its spans.
    concept: Concept
    #: For each text, the index in `concept` of its first label.
    first_label: Array
    #: The spans of each text that has a list of them, by the text's number.
    spans: dict[int, list[Span]]


def read_labels(labels: Any, n_texts: int) -> TextLabels:
    """Read the user's entry for each of `n_texts` texts. Raise if there is not one for each."""
    if not hasattr(labels, "__len__") or len(labels) != n_texts:
        raise InputError(
            f"There are {n_texts:,} texts, and concept must have an entry for each: a label, or a "
            "list of (start, end, label)."
        )
    if n_texts == 0:
        raise InputError("There are no texts. Give some, with their labels.")

    cannot_hold_spans = isinstance(labels, Concept | Tensor) or hasattr(labels, "columns")
    entries = [] if cannot_hold_spans else list(labels)
    spans: dict[int, list[Span]] = {}
    labels_by_text = []
    vector_lengths = set()
    for number, entry in enumerate(entries):
        if _is_list_of_spans(entry):
            spans[number] = [Span(start, end) for start, end, _ in entry]
            labels_by_text.append([label for _, _, label in entry])
        else:
            labels_by_text.append([entry])
            if isinstance(entry, list | tuple):
                vector_lengths.add(len(entry))
    if len(vector_lengths) > 1:
        raise InputError(
            "The lists of labels differ in length, so they are no vectors. To label tokens, "
            "give (start, end, label) for each."
        )

    if not spans:
        return TextLabels(as_concept(labels), np.arange(n_texts), spans)
    concept = Concept([label for text_labels in labels_by_text for label in text_labels])
    label_counts = [len(text_labels) for text_labels in labels_by_text]
    return TextLabels(concept, np.cumsum([0, *label_counts]), spans)


def require_span_within(span: Span, text_number: int, text_length: int) -> None:
    """Raise unless the span is a part of a text of this length, and not empty."""
    are_whole_numbers = isinstance(span.start, Integral) and isinstance(span.end, Integral)
    if not (are_whole_numbers and span.start < span.end):
        raise InputError(
            f"The span {span} of text {text_number} (from 0) must be two whole numbers, the "
            "smaller first, as for text[start:end]."
        )
    if span.start < 0 or span.end > text_length:
        raise InputError(
            f"The span {span} is not within text {text_number} (from 0), whose length is "
            f"{text_length}. Give start and end as for text[start:end]."
        )


def _is_list_of_spans(entry: object) -> bool:
    """Return whether a text's entry is a list of spans, and not a label. Raise if it is neither.

    The label of a vector concept is a list too, but of numbers.
    """
    if not isinstance(entry, list | tuple):
        return False
    if all(isinstance(item, list | tuple) and len(item) == 3 for item in entry):
        return True
    if any(isinstance(item, list | tuple | str | dict) for item in entry):
        raise InputError(f"{entry!r} is neither a label nor a list of (start, end, label).")
    return False
