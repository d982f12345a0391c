"""Fill the site's templates, which lie in `templates/site/` and hold all its wording."""

from collections.abc import Mapping, Sequence

from erasebench.render.figures.layout import PLOT_VARIABLES
from erasebench.render.html import template, template_names
from erasebench.render.site import menu
from erasebench.render.site.contents import Contents
from erasebench.render.site.downloads import Downloads, Pack
from erasebench.render.site.figures import Figures
from erasebench.render.table import Column, ColumnKind, Mark, Number, Rank, Table

# A phone has room for so many columns of a ranking, beside the names.
_MAIN_COLUMNS = 4
# Each template with one of these endings becomes a file of its own, at the top of the site.
_STATIC_ENDINGS = (".css", ".js")


def render(contents: Contents, packs: Sequence[Pack]) -> dict[str, str]:
    """Return the text of each of the site's files, by its path."""
    downloads = Downloads(packs)
    common = {
        "site": contents,
        "figures": Figures(contents),
        "downloads": downloads,
        "main_columns_of": _main_columns,
        "other_columns_of": _other_columns,
        "marks_in": _marks_in,
        "zip": zip,
        **PLOT_VARIABLES,
        **menu.variables(contents),
    }
    files = {}

    def add(path: str, template_name: str, subject: Mapping[str, object]) -> None:
        """Render one file. `subject` holds the variables that say what the page is about."""
        root = "../" * path.count("/")
        files[path] = template(f"site/{template_name}").render(
            {**common, **subject},
            path=path,
            root=root,
            method_links={name: root + page.path for name, page in contents.methods.items()},
        )

    static_files = [name for name in template_names("site") if name.endswith(_STATIC_ENDINGS)]
    for path in (*menu.general_pages(contents), *static_files):
        add(path, path, {})
    for suite in contents.suites:
        add(suite.path, "ranking.html", {"suite": suite})
    for dataset in contents.datasets:
        add(dataset.path, "dataset.html", {"page": dataset})
    for method in contents.methods.values():
        add(method.path, "method.html", {"page": method})
    return files | downloads.texts()


def _main_columns(table: Table) -> list[Column]:
    """Return the columns that a page shows first: in a ranking, the rank, score and its metrics."""
    return _seeds_last(table)[:_MAIN_COLUMNS]


def _other_columns(table: Table) -> list[Column]:
    """Return the columns that a page shows only on request."""
    return _seeds_last(table)[_MAIN_COLUMNS:]


def _seeds_last(table: Table) -> list[Column]:
    """Return the table's columns, with any count of seeds moved to the end."""
    return sorted(table.columns, key=lambda column: column.kind is ColumnKind.SEEDS)


def _marks_in(table: Table) -> set[Mark]:
    """Return the marks that any value of the table has."""
    marks: set[Mark] = set()
    for row in table.rows:
        for value in row.values.values():
            if isinstance(value, Number | Rank):
                marks |= value.marks
    return marks
