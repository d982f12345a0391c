"""Erase a concept for which the user has few labels, or none.

A finder estimates the concept from a list of terms or from the few labels. Its activations are a
score for each row and identity group, such as gender/female. The eraser gets them in place of
labels. A `Guide` is such a finder, with the attributes, such as gender, whose groups are erased.
"""

from pathlib import Path

import numpy as np

from erasebench.contracts.dataset import Data
from erasebench.errors import InputError
from erasebench.evaluation.finders import discover_concept, fit_finder
from erasebench.log import log
from erasebench.planning.components import Guide, components
from erasebench.planning.data_source import DataSource
from erasebench.planning.suite import suite_with_role
from erasebench.registry import Registry
from erasebench.text.entries import Entry

_UNLABELLED_NOTE = (
    "The concept was discovered, not labelled. These figures are about the finder's activations; "
    "more of the true concept may remain. Label some rows, and fit with --concept too."
)


def choose_guide(source: DataSource, registry: Registry) -> Guide | None:
    """Return the finder that --finder or --concept-terms asks for, or None if neither is given.

    --concept-terms names attributes of the built-in lists, such as "gender,religion", or a file of
    the user's own terms.
    """
    terms = source.concept_terms
    if source.finder is None and not terms:
        return None
    entry = source.finder or _default_finder(registry)
    terms_are_a_file = terms is not None and (Path(terms).suffix != "" or Path(terms).is_file())
    if terms_are_a_file:
        entry = Entry(entry.name, entry.parameters | {"terms": terms})
    [finder] = components(registry, "finder", [entry])

    if terms and not terms_are_a_file:
        return Guide(finder, attributes=tuple(name.strip() for name in terms.split(",")))
    if not terms and finder.cls.needs_labels:
        return Guide(finder, attributes=())  # Only the groups that the labels name.
    if not entry.parameters:
        raise InputError(f"Say what {entry.name} is to find, as in --concept-terms gender.")
    return Guide(finder, attributes=None)  # Every group that the finder's terms name.


def add_discovered_concept(data: Data, guide: Guide, terms: str | None) -> None:
    """Fit the finder on data that has no labels, and add its activations as the concept."""
    if guide.finder.cls.needs_labels:
        raise InputError(
            f"{guide.finder.cls.name} learns from labels. Name their column with --concept; it may "
            "be empty in most rows."
        )
    all_rows = np.arange(len(data.X))
    no_rows = all_rows[:0]
    finder = fit_finder(
        guide.finder, data, concept=None, train=all_rows, unlabelled=no_rows, seed=0, device="cpu"
    )
    concept = discover_concept(finder, data.X, guide)
    log.info(f"The concept is what {guide.finder.label} sees of {', '.join(concept.dimensions)}.")
    data.concepts[f"discovered {Path(terms or 'groups').stem}"] = concept
    data.notes.append(_UNLABELLED_NOTE)


def _default_finder(registry: Registry) -> Entry:
    """Return the finder that turns terms into a concept if the user names none."""
    suite = suite_with_role("default-finder", registry)
    return (suite.join.finders if suite.join else suite.finders)[0]
