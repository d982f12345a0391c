"""WordSim-353: do cosines still agree with people's ratings of word similarity?"""

import csv
import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.preprocessing import normalize

import erasebench
from erasebench_plugins.raw_files import damaged, open_member

_PAIRS = 353
_COLUMNS = ("word 1", "word 2", "human (mean)")


class WordSim353(erasebench.Metric):
    """Spearman correlation of erased word vectors' cosines with the WordSim-353 ratings.

    Words are lower-cased, and pairs with a word outside the dataset's vocabulary are left out.
    """

    name = "ws353"
    heading = "WS-353"
    higher_is_better = True
    needs = ("vocabulary",)
    citation = "Finkelstein et al. 2002. Placing Search in Context. The ratings are CC BY 4.0."
    files = (
        erasebench.DataFile(
            path="wordsim353/wordsim353.zip",
            url="https://gabrilovich.com/resources/data/wordsim353/wordsim353.zip",
            sha256="4f12a5fe9650184662306f8ae72c7e6bb44c2627e0275e9f9c6eb067e3441a22",
            megabytes=0.02,
            alternatives=("wordsim353/combined.csv",),
        ),
    )

    def score(self, evaluation: erasebench.Evaluation) -> float:
        vocabulary = evaluation.vocabulary
        assert vocabulary is not None  # `needs` sees to that.
        rated = read_ratings(self.files[0].get())
        known = [pair for pair in rated if pair[0] in vocabulary and pair[1] in vocabulary]
        if len(known) < 3:
            raise erasebench.Undefined(f"The vocabulary covers {len(known)} WordSim-353 pairs.")
        first, second, ratings = zip(*known, strict=True)
        erased = evaluation.transform(vocabulary.lookup(first + second))
        left, right = np.split(normalize(erased.astype(np.float64)), 2)
        # Rounded, so that float noise does not rank pairs whose cosines are equal.
        cosines = np.einsum("ij,ij->i", left, right).round(12)
        if np.ptp(cosines) == 0:
            raise erasebench.Undefined("All pairs are equally similar, so there is no correlation.")
        return float(spearmanr(cosines, ratings).statistic)


def read_ratings(path: Path) -> list[tuple[str, str, float]]:
    """The rated pairs of `combined.csv`, also after a spreadsheet has saved it again."""
    with open_member(path, "combined.csv") as stream:
        raw = stream.read()
    is_utf16 = raw.startswith((b"\xff\xfe", b"\xfe\xff"))
    lines = raw.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").splitlines()
    readings = (_rated_pairs(csv.reader(lines, delimiter=delimiter)) for delimiter in ",;\t")
    pairs = max(readings, key=len)
    # Counting is what keeps the lenient reading from dropping a row in silence.
    if len(pairs) != _PAIRS:
        raise damaged(path, f"it has {len(pairs)} rows of {', '.join(_COLUMNS)}, not {_PAIRS}")
    return pairs


def _rated_pairs(rows: Iterable[list[str]]) -> list[tuple[str, str, float]]:
    pairs, columns = [], [0, 1, 2]
    for row in rows:
        cells = [cell.strip().lower() for cell in row]
        if set(_COLUMNS) <= set(cells):
            columns = [cells.index(name) for name in _COLUMNS]
        with suppress(IndexError, ValueError):
            first, second, text = (cells[column] for column in columns)
            if first and second and math.isfinite(rating := float(text.replace(",", "."))):
                pairs.append((first, second, rating))
    return pairs
