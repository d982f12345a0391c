"""Measure and wrap a figure's texts, without knowing the font that will draw them."""

import math
import re
import string

from erasebench.render.fields import one_line

#: In pixels.
FONT_SIZE = 12
LINE_HEIGHT = 14

# The most that a character takes in DejaVu Sans, as a share of the font's size. That is the widest
# of the usual fonts without serifs, so a text that fits by these widths fits in the others too.
_WIDTHS = {
    **dict.fromkeys(string.ascii_lowercase + string.digits + "_", 0.64),
    **dict.fromkeys(string.ascii_uppercase, 0.79),
    **dict.fromkeys("=+<>#~^&", 0.84),
    **dict.fromkeys("cksvxyz", 0.6),
    **dict.fromkeys("frt-()[]!", 0.42),
    **dict.fromkeys("ijlI .,:;/'|", 0.34),
    **dict.fromkeys("mwMW@%", 1.0),
}
_OTHER_WIDTH = 1.1
# A line may end after a space, or after the punctuation between a name's parameters.
_BREAK = re.compile(r"(?<=[ :,/])")


def text_width(text: str) -> float:
    """Return the most pixels that a text takes on one line."""
    # The last digits of `sum` depend on Python's version, and could move a label.
    return FONT_SIZE * math.fsum(_WIDTHS.get(character, _OTHER_WIDTH) for character in text)


def wrapped(text: str, width: float) -> list[str]:
    """Return all of a text in lines of at most this width. Only a word that is wider is split."""
    pieces = []
    for word in _BREAK.split(one_line(text)):
        pieces += [word] if text_width(word.rstrip()) <= width else list(word)
    lines = [""]
    for piece in pieces:
        if text_width(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]
