"""The look that all figures share. Importing this needs the `plots` extra."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_SETTINGS: Any = {
    "font.size": 9,
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "svg.fonttype": "none",
    "svg.hashsalt": "erasebench",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS, linestyle=["-", "--", ":", "-.", "-", "--", ":"]),
}


def rendered(draw: Callable[[Figure], None], form: str) -> bytes:
    """As "svg" or "pdf". Equal drawings give equal bytes."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        if form == "svg":  # Its reader's fonts draw the text.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, stream = Figure((7.2, 5.2), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(
            stream, format=form, metadata={"Date" if form == "svg" else "CreationDate": None}
        )
    return stream.getvalue()
