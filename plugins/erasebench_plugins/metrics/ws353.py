"""WordSim-353: do cosines still agree with people's ratings of word similarity?"""

import re
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.preprocessing import normalize

import erasebench
from erasebench_plugins.raw_files import damaged, open_member

_PAIRS = 353
_HEADER = "Word 1,Word 2,Human (mean)"
_ROW = re.compile(r"(\w+),(\w+),(\d+(?:\.\d+)?)")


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
    """The rated pairs of the published `combined.csv`."""
    with open_member(path, "combined.csv") as stream:
        raw = stream.read()
    try:
        lines = raw.decode("utf-8-sig").splitlines()
        if lines[:1] != [_HEADER]:
            raise ValueError(f"its first line is not {_HEADER!r}")
        pairs = [_rated_pair(line) for line in lines[1:] if line]
        if len(pairs) != _PAIRS:
            raise ValueError(f"it has {len(pairs)} rows, not {_PAIRS}")
    except ValueError as error:
        raise damaged(path, str(error)) from None
    return pairs


def _rated_pair(line: str) -> tuple[str, str, float]:
    if not (found := _ROW.fullmatch(line.lower())):
        raise ValueError(f"{line!r} is not two words and a rating")
    return found[1], found[2], float(found[3])
