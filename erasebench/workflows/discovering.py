"""Erase a concept for which the user has few labels, or none."""

from pathlib import Path

import numpy as np

from erasebench.contracts.concept import Concept
from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.evaluation.finder_stages import discovered_concept, fit_finder
from erasebench.planning.cell import Guide
from erasebench.planning.components import finder_components
from erasebench.planning.suite import find_suite, read_suite
from erasebench.registry import Registry
from erasebench.text.entries import Entry, parse_entry

UNLABELLED_NOTE = (
    "The concept was discovered, not labelled. These figures are about the finder's activations; "
    "more of the true concept may remain. Label some rows, and fit with --concept too."
)


def choose_guide(finder: str | None, terms: str | None, registry: Registry) -> Guide | None:
    """`terms` names an attribute of the built-in lists, or a file of the user's own."""
    if not (finder or terms):
        return None
    if finder:
        entry = parse_entry(finder)
    else:
        join = read_suite(find_suite("discovery", registry)).join
        assert join is not None
        entry = join.finders[0]
    is_file = terms is not None and bool(Path(terms).suffix or Path(terms).is_file())
    entry = Entry(entry.name, entry.parameters | ({"terms": terms} if is_file else {}))
    [component] = finder_components(registry, [entry], [], {})
    if not (terms or component.cls.needs_labels or entry.parameters):
        raise InputError(f"Say what {entry.name} is to find, as in --concept-terms gender.")
    if is_file or not (terms or component.cls.needs_labels):
        return Guide(component, None)
    return Guide(component, tuple(each.strip() for each in terms.split(",")) if terms else ())


def concept_from_terms(guide: Guide, data: Data) -> Concept:
    """For data with no labels at all."""
    if guide.finder.cls.needs_labels:
        raise InputError(
            f"{guide.finder.cls.name} learns from labels. Name their column with --concept; it may "
            "be empty in most rows."
        )
    rows = np.arange(len(data.X))
    finder = fit_finder(guide.finder, data, None, rows, rows[:0], 0, "cpu")
    return discovered_concept(finder, data.X, guide)
