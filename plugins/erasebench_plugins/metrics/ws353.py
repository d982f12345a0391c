"""WordSim-353: whether cosines still agree with people's ratings of word similarity."""

import re
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.preprocessing import normalize

import erasebench
from erasebench_plugins.raw_files import damaged_file_error, open_member

_N_PAIRS = 353
_FEWEST_USABLE_PAIRS = 3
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
        """Erase the vectors of the rated words, and correlate their cosines with the ratings."""
        vocabulary = evaluation.vocabulary
        assert vocabulary is not None  # The metric has "vocabulary" in its `needs`.
        pairs = [
            (first_word, second_word, rating)
            for first_word, second_word, rating in read_ratings(self.files[0].get())
            if first_word in vocabulary and second_word in vocabulary
        ]
        if len(pairs) < _FEWEST_USABLE_PAIRS:
            raise erasebench.Undefined(f"The vocabulary covers {len(pairs)} WordSim-353 pairs.")
        first_words, second_words, ratings = zip(*pairs, strict=True)
        erased = evaluation.transform(vocabulary.lookup(first_words + second_words))
        first_vectors, second_vectors = np.split(normalize(erased.astype(np.float64)), 2)
        # The cosines are rounded, so that float noise does not rank pairs whose cosines are equal.
        cosines = np.einsum("ij,ij->i", first_vectors, second_vectors).round(12)
        if np.ptp(cosines) == 0:
            raise erasebench.Undefined("All pairs are equally similar, so there is no correlation.")
        return float(spearmanr(cosines, ratings).statistic)


def read_ratings(path: Path) -> list[tuple[str, str, float]]:
    """Return each pair of words with its rating, from `combined.csv` or an archive that has it."""
    with open_member(path, "combined.csv") as stream:
        raw = stream.read()
    try:
        lines = raw.decode("utf-8-sig").splitlines()
        if lines[:1] != [_HEADER]:
            raise ValueError(f"its first line is not {_HEADER!r}")
        pairs = [_parse_line(line) for line in lines[1:] if line]
        if len(pairs) != _N_PAIRS:
            raise ValueError(f"it has {len(pairs)} rows, not {_N_PAIRS}")
    except ValueError as error:
        raise damaged_file_error(path, str(error)) from None
    return pairs


def _parse_line(line: str) -> tuple[str, str, float]:
    """Return the two words of one line, in lower case, and their rating."""
    match = _ROW.fullmatch(line.lower())
    if match is None:
        raise ValueError(f"{line!r} is not two words and a rating")
    first_word, second_word, rating = match.groups()
    return first_word, second_word, float(rating)
