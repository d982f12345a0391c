"""Select the stored results, and the labels, that a user's filters ask for."""

from collections.abc import Collection, Iterable, Sequence

from erasebench.errors import InputError, unknown_name
from erasebench.results.result import Entrant, Result
from erasebench.text.entries import parse_entry


def matching_labels(role: str, wanted: Collection[str], entrants: Iterable[Entrant]) -> set[str]:
    """Return the labels of the entrants that the `wanted` names and labels stand for.

    A name stands for all its settings, and a label for one, however it is spelt. Raise an
    InputError that speaks of this `role` if one of them matches nothing.
    """
    if not wanted:
        return set()
    names_by_label = {(entrant.label, entrant.name) for entrant in entrants}
    known = {text for label_and_name in names_by_label for text in label_and_name}
    labels = set()
    for text in wanted:
        spelling = text if text in known else parse_entry(text).label
        if spelling not in known:
            raise InputError(f"In these results: {unknown_name(role, text, known)}")
        labels |= {label for label, name in names_by_label if spelling in (label, name)}
    return labels


def select_series(
    results: Sequence[Result], suite: str | None, profile: str | None
) -> list[Result]:
    """Return the results of this suite and profile, where None stands for all."""
    if suite is not None:
        _require_known("suite", suite, {result.suite for result in results})
        results = [result for result in results if result.suite == suite]
    if profile is not None:
        _require_known("profile", profile, {result.profile for result in results})
        results = [result for result in results if result.profile == profile]
    return list(results)


def _require_known(role: str, name: str, known: Collection[str]) -> None:
    """Raise an InputError with the choices if the results have no suite or profile of this name."""
    if name not in known:
        raise InputError(f"In these results: {unknown_name(role, name, known)}")
