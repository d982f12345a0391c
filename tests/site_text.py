"""Read a site's pages as text, without a browser."""

import html
import re
from pathlib import Path

from toys import flowed


def text_of(markup):
    """Return some HTML as text on one line, without its tags and figures."""
    without_figures = re.sub(r"<svg.*?</svg>", "", markup, flags=re.DOTALL)
    with_gaps = re.sub(r"</(?:t[dh]|pre)>", " ", without_figures)
    return flowed(html.unescape(re.sub("<[^>]*>", "", with_gaps)))


def page_in_site(name, folder="site"):
    """Return the text of one page of the site in a folder."""
    return text_of(Path(folder, name).read_text("utf-8"))
