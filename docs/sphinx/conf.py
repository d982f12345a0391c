"""Sphinx's settings for the manual, which `scripts/build_pages.py` builds.

The sources are the repository's Markdown files where they lie, so that a relative link means the
same on the site as in a clone.
"""

import os
import sys
from pathlib import Path

import erasebench

sys.path.insert(0, str(Path(__file__).parent))

project = "erasebench"
release = erasebench.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton", "manual_extension"]

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "leaderboards/**.md", "plugins/example/README.md"]
myst_heading_anchors = 6
# Or --flag would be printed with a dash.
smartquotes = False
highlight_language = "text"
# The generated pages of the leaderboards skip a level of headings.
suppress_warnings = ["myst.header"]

# Docstrings mark code with single backticks.
default_role = "code"
# scikit-learn adds these methods to every estimator, with links into its own manual.
autodoc_default_options = {"exclude-members": "set_fit_request, set_transform_request"}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "erasebench manual"
html_copy_source = False
html_show_copyright = False
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_context = {"repository": os.environ.get("ERASEBENCH_REPOSITORY", "")}
html_sidebars = {
    "**": [
        "sidebar/brand.html",
        "sidebar/search.html",
        "sidebar/scroll-start.html",
        "ways-out.html",
        "sidebar/navigation.html",
        "sidebar/scroll-end.html",
    ]
}
