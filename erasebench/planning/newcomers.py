"""Find other people's methods, which join a suite without being listed in it."""

from collections.abc import Sequence

from erasebench.errors import InputError
from erasebench.log import warn
from erasebench.planning.components import Budgets, resolve
from erasebench.planning.suite import Suite
from erasebench.registry import Registry, Role
from erasebench.text.entries import Entry


def third_party_entries(
    role: Role, listed: Sequence[Entry], suite: Suite, registry: Registry, budgets: Budgets
) -> list[Entry]:
    """Return the third-party erasers or finders that suit the suite and are not `listed` in it.

    One that cannot run with its defaults and the profile's `budgets` is left out with a warning.
    """
    listed_names = {entry.name for entry in listed}
    if suite.control:
        listed_names.add(suite.control.name)
    entries = []
    for offer in registry.all(role):
        if offer.built_in or offer.name in listed_names:
            continue
        if role == "eraser" and suite.concept_kind not in offer.item.concept_kinds:
            continue
        try:
            resolve(role, offer.item, budgets.get(offer.name, {}))
        except InputError as error:
            warn(f"{offer.name} does not join the suite: {error}")
        else:
            entries.append(Entry(offer.name))
    return entries
