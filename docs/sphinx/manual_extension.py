"""What the manual needs as a site, and its Markdown files cannot say in a clone.

That is the navigation, the reference of the Python API, and the way to the leaderboards' pages,
which lie one folder above the manual.
"""

import inspect
import posixpath
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.ext import napoleon
from sphinx.ext.napoleon.docstring import GoogleDocstring
from sphinx.transforms import SphinxTransform

import erasebench

#: Where a clone has the site.
SITE_IN_CLONE = "leaderboards/site"
API_PAGE = "docs/api"
CONTENTS = Path(__file__).with_name("contents.md")
# Its own docstring is pluggy's, and speaks of things that a plugin's author never meets.
HOOKIMPL = """.. py:decorator:: erasebench.hookimpl

   Mark a function as one of a plugin's :doc:`hooks <plugins>`, such as `erasebench_erasers`."""


def extend_source(app: Sphinx, page: str, source: list[str]) -> None:
    """Add the navigation to the first page, and every public name to the page of the API."""
    if page == app.config.root_doc:
        source[0] += "\n" + CONTENTS.read_text("utf-8")
    elif page == API_PAGE:
        source[0] += "\n" + api_reference()
    elif PurePosixPath(page).match("leaderboards/*/README"):
        # These are reached by links, and stay out of the navigation and the search.
        source[0] = "---\norphan: true\nnosearch: true\n---\n" + source[0]


def api_reference() -> str:
    """Return Markdown that has Sphinx describe each name in `erasebench.__all__`."""
    sections: dict[str, list[str]] = {"Functions": [], "Classes": [], "Errors": []}
    for name in erasebench.__all__:
        value = getattr(erasebench, name)
        if value is erasebench.hookimpl:
            sections["Functions"].append(HOOKIMPL)
        elif inspect.isfunction(value):
            sections["Functions"].append(f".. autofunction:: erasebench.{name}")
        elif not inspect.isclass(value):
            sections["Functions"].append(f".. autodata:: erasebench.{name}\n   :no-value:")
        elif issubclass(value, Exception):
            sections["Errors"].append(f".. autoexception:: erasebench.{name}\n   :members:")
        else:
            sections["Classes"].append(f".. autoclass:: erasebench.{name}\n   :members:")

    markdown = ""
    for title, directives in sections.items():
        body = "\n\n".join(directives)
        markdown += f"## {title}\n\n```{{eval-rst}}\n{body}\n```\n\n"
    return markdown


def convert_docstring(
    app: Sphinx, kind: str, name: str, value: object, options: object, lines: list[str]
) -> None:
    """Turn a docstring's sections, such as "Args:", into Sphinx's markup.

    As an extension, Napoleon would take the words before a colon for a type, in the description of
    an attribute or a return value. Ours are plain sentences.
    """
    settings = napoleon.Config(napoleon_use_ivar=True, napoleon_custom_sections=["Returns"])
    lines[:] = GoogleDocstring(lines, settings, what="function").lines()


class LinksToTheSite(SphinxTransform):
    """Point links into `leaderboards/site` at the site that holds the manual.

    Any other link to a file that is no page makes Sphinx copy that file, for download.
    """

    default_priority = 500

    def apply(self, **_: Any) -> None:
        """Replace each such link of the page."""
        folder = posixpath.dirname(self.env.docname)
        for link in list(self.document.findall(addnodes.download_reference)):
            target = PurePosixPath(posixpath.normpath(posixpath.join(folder, link["reftarget"])))
            if target.is_relative_to(SITE_IN_CLONE):
                up_to_site = "../" * len(PurePosixPath(self.env.docname).parts)
                address = f"{up_to_site}{target.relative_to(SITE_IN_CLONE)}"
                link.replace_self(nodes.reference("", link.astext(), refuri=address))


def write_index(app: Sphinx, error: Exception | None) -> None:
    """Give the first page a second name, under which a web server looks for it."""
    if error is None:
        shutil.copyfile(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    """Register this extension with Sphinx."""
    app.connect("source-read", extend_source)
    app.connect("autodoc-process-docstring", convert_docstring)
    app.add_transform(LinksToTheSite)
    app.connect("build-finished", write_index)
