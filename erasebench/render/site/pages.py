"""Fill the site's templates, which lie in `templates/site/` and hold all its wording."""

from collections.abc import Mapping, Sequence

from erasebench.render.figures.layout import PLOT_VARIABLES
from erasebench.render.html import template, template_names
from erasebench.render.site import excerpts, menu, rankings
from erasebench.render.site.contents import Contents
from erasebench.render.site.downloads import Downloads, Pack
from erasebench.render.site.figures import Figures

# Each template with one of these endings becomes a file of its own, at the top of the site.
_STATIC_ENDINGS = (".css", ".js")


def render(contents: Contents, packs: Sequence[Pack]) -> dict[str, str]:
    """Return the text of each of the site's files, by its path."""
    downloads = Downloads(packs)
    common = {
        "site": contents,
        "figures": Figures(contents),
        "downloads": downloads,
        "main_columns_of": rankings.main_columns,
        "shown_ranking": rankings.ShownRanking.of,
        "standing_alone": rankings.standing_alone,
        "signs_in": rankings.signs_in,
        "tables_of_method": excerpts.tables_of_method,
        "tables_of_winners": excerpts.tables_of_winners,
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
