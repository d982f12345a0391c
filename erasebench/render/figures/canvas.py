"""The look that matplotlib's figures share, and their output as SVG or PDF."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from erasebench.render.figures.looks import COLOURS

_SIZE_IN_INCHES = (7.2, 5.2)
_SETTINGS: Any = {
    "font.size": 9,
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "erasebench",  # Without a fixed salt, the ids in an SVG would be random.
    "pdf.fonttype": 42,  # TrueType, which publishers ask for.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS, linestyle=["-", "--", ":", "-.", "-", "--", ":"]),
}


def render_figure(draw: Callable[[Figure], None], file_format: str) -> bytes:
    """Let `draw` fill a new figure, and return it as "svg" or "pdf".

    The file holds no date, so equal drawings give equal bytes.
    """
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        if file_format == "svg":  # The reader's fonts draw its text, so ours may lack a glyph.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(_SIZE_IN_INCHES, layout="constrained")
        draw(figure)
        stream = io.BytesIO()
        date_key = "Date" if file_format == "svg" else "CreationDate"
        figure.savefig(stream, format=file_format, metadata={date_key: None})
    return stream.getvalue()
