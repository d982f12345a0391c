"""Keep a spreadsheet from running the text of a CSV field as a formula."""

import re

#: A spreadsheet runs text that starts like this. The pattern suits both `re` and Arrow.
FORMULA_START = r"\s*[=+\-@]"
_FORMULA = re.compile(FORMULA_START, re.ASCII)
# A signed number and a lone sign start like a formula, but compute nothing.
_HARMLESS = re.compile(r"\s*([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|[-+=@])\s*", re.ASCII)


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run, as in `'=1+1`."""
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        return f"'{text}"
    return text
