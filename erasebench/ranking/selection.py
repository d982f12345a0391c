"""Select the stored results, and the labels, that a user's filters ask for.

A *label* is a plugin's name with its parameters, as in `kram:lam=0.7`. An `Entrant` is the stored
record of a plugin as it ran.
"""

from collections.abc import Collection, Iterable, Sequence

from erasebench.errors import InputError, unknown_name
from erasebench.results.result import Entrant, Result
from erasebench.text.entries import parse_entry


def matching_labels(role: str, wanted: Collection[str], entrants: Iterable[Entrant]) -> set[str]:
    """Return the labels of the entrants that the `wanted` names and labels stand for.

    A bare name matches the plugin with any parameters. A label matches only those parameters,
    however they are spelt. Raise an InputError if a wanted text matches nothing. `role` is the kind
    of plugin for that message, such as "eraser".
    """
    if not wanted:
        return set()
    labels_and_names = {(entrant.label, entrant.name) for entrant in entrants}
    known = {text for label_and_name in labels_and_names for text in label_and_name}
    labels = set()
    for text in wanted:
        spelling = text if text in known else parse_entry(text).label
        if spelling not in known:
            raise InputError(f"In these results: {unknown_name(role, text, known)}")
        labels |= {label for label, name in labels_and_names if spelling in (label, name)}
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
