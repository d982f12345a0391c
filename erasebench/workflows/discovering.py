"""Erase a concept for which the user has few labels, or none."""

from pathlib import Path

import numpy as np

from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.evaluation.finding import discovered_concept, fit_finder
from erasebench.log import log
from erasebench.planning.components import Guide, components
from erasebench.planning.request import Request
from erasebench.planning.suite import open_suite
from erasebench.registry import Registry
from erasebench.text.entries import Entry

_UNLABELLED_NOTE = (
    "The concept was discovered, not labelled. These figures are about the finder's activations; "
    "more of the true concept may remain. Label some rows, and fit with --concept too."
)


def choose_guide(request: Request, registry: Registry) -> Guide | None:
    """--concept-terms names an attribute of the built-in lists, or a file of the user's own."""
    terms = request.columns.concept_terms
    if len(request.finders) > 1:
        raise InputError("With --data, give one --finder.")
    if not (request.finders or terms):
        return None
    join = None if request.finders else open_suite("discovery", registry).join
    entry = (join.finders if join else request.finders)[0]
    is_file = terms is not None and bool(Path(terms).suffix or Path(terms).is_file())
    entry = Entry(entry.name, entry.parameters | ({"terms": terms} if is_file else {}))
    [component] = components(registry, "finder", [entry])
    if not (terms or component.cls.needs_labels or entry.parameters):
        raise InputError(f"Say what {entry.name} is to find, as in --concept-terms gender.")
    if is_file or not (terms or component.cls.needs_labels):
        return Guide(component, None)
    return Guide(component, tuple(each.strip() for each in terms.split(",")) if terms else ())


def add_discovered_concept(data: Data, guide: Guide, terms: str | None) -> None:
    """For data with no labels at all."""
    if guide.finder.cls.needs_labels:
        raise InputError(
            f"{guide.finder.cls.name} learns from labels. Name their column with --concept; it may "
            "be empty in most rows."
        )
    rows = np.arange(len(data.X))
    finder = fit_finder(guide.finder, data, None, rows, rows[:0], 0, "cpu")
    found = discovered_concept(finder, data.X, guide)
    log.info(f"The concept is what {guide.finder.label} sees of {', '.join(found.dimensions)}.")
    data.concepts[f"discovered {Path(terms or 'groups').stem}"] = found
    data.notes.append(_UNLABELLED_NOTE)
