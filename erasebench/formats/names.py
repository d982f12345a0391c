"""The names of columns: the special ones, and how names are compared and made distinct."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

from erasebench.log import log

#: The column of vectors in files of arrays, and wherever a file gives its vectors no name.
VECTORS = "X"
#: The column of words in a file of word vectors.
WORDS = "word"
#: A column without a name is called this and its index, as in pandas: `Unnamed: 0`.
UNNAMED = "Unnamed: "


def normalise_text(text: str) -> str:
    """Return a form of the text that ignores differences in case, spacing and Unicode form."""
    lower_case = normalize("NFKC", text).casefold()
    return " ".join(lower_case.replace("\N{ZERO WIDTH SPACE}", "").split())


def normalise_column_name(name: str) -> str:
    """Return a name without differences in case or spacing, and with `data[0].x` as `data.0.x`."""
    return re.sub(r"\[(\d+)\](?=\.)", r".\1", normalise_text(name))


def fits_pattern(name: str, pattern: str) -> bool:
    """Tell whether a column's name fits a shell pattern, such as `police*`.

    The name of a nested column also stands for all that is within it, so `response.id` fits
    `response`.
    """
    name = normalise_column_name(name)
    pattern = normalise_column_name(pattern)
    return name.startswith(f"{pattern}.") or fnmatchcase(name, pattern)


def distinct_names(names: Sequence[str], file: str) -> list[str]:
    """Rename repeated names as pandas does, so that a second `age` becomes `age.1`.

    Each renaming is logged, with `file` as the name of the columns' source.
    """
    taken = set(names)
    next_suffix = Counter[str]()  # This is 0 until a name has appeared once.
    new_names = []
    for name in names:
        new_name = name
        if next_suffix[name] == 0:
            next_suffix[name] = 1
        else:
            while new_name in taken:
                new_name = f"{name}.{next_suffix[name]}"
                next_suffix[name] += 1
            log.info(f"{file} has {name!r} more than once. A later one is called {new_name!r}.")
        taken.add(new_name)
        new_names.append(new_name)
    return new_names
