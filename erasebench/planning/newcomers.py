"""Find other people's methods, which join a suite without being listed in it.

A *suite* lists the datasets, methods and metrics that run together. An *entry* is a plugin's name
with parameters, and *budgets* are parameters that the size of the run sets, such as epochs.
"""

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

    `role` is "eraser" or "finder". A method that cannot run with its defaults and the `budgets` is
    left out with a warning.
    """
    listed_names = {entry.name for entry in listed}
    if suite.control:
        listed_names.add(suite.control.name)
    entries = []
    for plugin in registry.all(role):
        if plugin.built_in or plugin.name in listed_names:
            continue
        if role == "eraser" and suite.concept_kind not in plugin.item.concept_kinds:
            continue
        try:
            resolve(role, plugin.item, budgets.get(plugin.name, {}))  # Called only to raise.
        except InputError as error:
            warn(f"{plugin.name} does not join the suite: {error}")
        else:
            entries.append(Entry(plugin.name))
    return entries
