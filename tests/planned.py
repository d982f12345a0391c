"""The cells that a suite would run, for tests of planning."""

from erasebench.planning.arguments import as_entries, as_plugins
from erasebench.planning.request import Hardware, Selection
from erasebench.workflows.setup import prepare

LISTS = ("erasers", "datasets", "metrics", "attackers", "finders")


def planned(suite, plugins=(), **flags):
    lists = {name: as_entries(flags.pop(name, ())) for name in LISTS}
    selection = Selection(suite=suite, plugins=as_plugins(plugins), **lists, **flags)
    return prepare(selection, Hardware()).cells()
