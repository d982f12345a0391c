"""The public functions that say what is installed, and get its data."""

from erasebench.api.validation import validated
from erasebench.planning.argument_types import Location, Names, Plugins, as_text, as_tuple
from erasebench.planning.arguments import as_plugins
from erasebench.workflows import catalogue, data


@validated
def list_installed(what: catalogue.Category | None = None, *, plugins: Plugins = ()) -> str:
    """Return the text of `erasebench list`: tables of the installed plugins and suites."""
    return catalogue.listing(what, as_plugins(plugins))


@validated
def info(name: Location, *, plugins: Plugins = ()) -> str:
    """Return a plugin's parameters and citation, a suite's file, or a saved eraser's audit."""
    return catalogue.info(str(name), as_plugins(plugins))


@validated
def fetch_data(
    names: Names = (),
    *,
    encoders: Names = (),
    suite: Location | None = None,
    counted: bool = False,
    plugins: Plugins = (),
) -> list[str]:
    """Download and check the files of these datasets, metrics and encoders, or of a whole suite.

    With `counted`, the suite's datasets are only those that count for its overall rank.

    Returns:
        A line for each file, which says where it is.

    Raises:
        Unavailable: if any file could not be had. The others are fetched all the same.
    """
    lines = data.fetch(
        as_tuple(names), as_tuple(encoders), as_text(suite), as_plugins(plugins), counted=counted
    )
    return list(lines)


@validated
def data_status(names: Names = (), *, plugins: Plugins = ()) -> str:
    """Return a table that says which files are at hand, and how to get the others."""
    return data.status(as_tuple(names), as_plugins(plugins))
