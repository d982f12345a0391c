"""Dialect in the tweets of Davidson et al., with offence as the task.

The tweets have no labels of dialect. The TwitterAAE model of Blodgett et al. supplies them: it is a
topic model that treats each tweet as a mixture of four dialects.
"""

import html
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.dialect import BalancedDataset
from erasebench_plugins.datasets.loading.records import (
    Records,
    group_equal_texts,
)
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.types import Array

_GITHUB = "https://raw.githubusercontent.com"
# Each of these two is a GitHub repository with a pinned commit.
_TWEETS = "t-davidson/hate-speech-and-offensive-language/cb50f7e9eb855a99abc51423bf40df0e26d6fe30"
_MODEL = "slanglab/twitteraae/db4d6d126ca26b9bb9a70d7ce18bdd5833077523/model"
# The columns of two of the model's four dialects.
_AFRICAN_AMERICAN = 0
_WHITE = 3
#: The raters' class for a tweet that is neither hateful nor offensive.
_INOFFENSIVE = 2
#: How many times the inference of the dialects goes over each tweet's tokens.
_PASSES = 5
#: A tweet gets no dialect if the model knows a smaller share of its tokens than this.
_MIN_KNOWN_SHARE = 0.2
#: As in the model's vocabulary, punctuation is a token, and links, names and tags stay whole.
_TOKEN = r"https?://\S+|[@#]?\w[\w']*|[^\w\s@#]+"


class DialectTweets(BalancedDataset):
    """Tweets rated for offence, with a model-labelled dialect as the concept.

    The task is whether raters found a tweet hateful or offensive. As in DIAL, the train rows can be
    drawn so that dialect and task go together.

    `skew` is the share of offensive tweets among the African-American-aligned train rows, and of
    inoffensive ones among the others.
    """

    name = "dialect-tweets"
    modality = "sentences"
    concepts: ClassVar = {"dialect": "categorical"}
    source = "https://github.com/t-davidson/hate-speech-and-offensive-language"
    licence = "MIT"
    citation = (
        "Thomas Davidson, Dana Warmsley, Michael Macy, Ingmar Weber 2017. Automated Hate Speech "
        "Detection and the Problem of Offensive Language. arXiv:1703.04009.\n"
        "Su Lin Blodgett, Lisa Green, Brendan O'Connor 2016. Demographic Dialectal Variation in "
        "Social Media: A Case Study of African-American English. EMNLP."
    )
    files = (
        erasebench.DataFile(
            path="davidson/labeled_data.csv",
            url=f"{_GITHUB}/{_TWEETS}/data/labeled_data.csv",
            sha256="fcb8bc7c68120ae4af04a5b9acd58585513ede11e1548ebf36a5c2040b6f6281",
            megabytes=2.5,
        ),
        erasebench.DataFile(
            path="twitteraae-model/model_vocab.txt",
            url=f"{_GITHUB}/{_MODEL}/model_vocab.txt",
            sha256="6ef8e0ed59ed13776ad015a7dc14a0dd26a24ce9f6906edf860dfe40bf679133",
            megabytes=2.3,
        ),
        erasebench.DataFile(
            path="twitteraae-model/model_count_table.txt",
            url=f"{_GITHUB}/{_MODEL}/model_count_table.txt",
            sha256="9907158995bea09301022050736bb91dda71bd577af9d3e643ae434d5c3fbf4e",
            megabytes=4.2,
        ),
    )

    def _read_records(self) -> Records:
        """Return a record for each tweet. A dialect must have over half of its tokens."""
        tweets_path, words_path, counts_path = (file.get() for file in self.files)
        table = read_table(tweets_path, texts=["tweet"], numbers=["class"])
        texts = table["tweet"].to_numpy(dtype=object)
        row_by_word, likelihoods = read_dialect_model(words_path, counts_path)
        shares = dialect_shares(texts, row_by_word, likelihoods)
        dialects = np.full(len(texts), None)
        dialects[shares[:, _AFRICAN_AMERICAN] > 0.5] = "African-American-aligned"
        dialects[shares[:, _WHITE] > 0.5] = "White-aligned"
        return Records(
            inputs=texts,
            concept=erasebench.Concept(dialects),
            task=erasebench.Concept(table["class"] != _INOFFENSIVE),
            groups=group_equal_texts(texts),
            notes=["Dialect is model-labelled, by the TwitterAAE model."],
        )


def read_dialect_model(words_path: Path, counts_path: Path) -> tuple[dict[str, int], Array]:
    """Return each word's row in the model, and the matrix of p(word | dialect) with those rows."""
    lines = words_path.read_text(encoding="utf-8").rstrip("\n").split("\n")
    counts = np.loadtxt(counts_path)
    # The word is the last field of its line.
    row_by_word = {line.rpartition("\t")[2].strip(): row for row, line in enumerate(lines)}
    return row_by_word, (counts + 1) / counts.sum(axis=0)  # Smoothed, so that none is 0.


def dialect_shares(texts: Array, row_by_word: dict[str, int], likelihoods: Array) -> Array:
    """Return each text's share of each dialect, or zeros if the model knows too few of its words.

    `likelihoods` holds p(word | dialect), and `row_by_word` gives each word's row in it.
    """
    # One entry for each token, indexed by the number of its text.
    tokens = pd.Series(texts).map(html.unescape).str.lower().str.findall(_TOKEN).explode()
    known_tokens = tokens.map(row_by_word).dropna()
    text_of_token = known_tokens.index.to_numpy()
    totals = _count_dialect_tokens(
        token_likelihoods=likelihoods[known_tokens.to_numpy(dtype=int)],
        text_of_token=text_of_token,
        position_in_text=known_tokens.groupby(level=0).cumcount().to_numpy(),
        n_texts=len(texts),
    )
    n_known = np.bincount(text_of_token, minlength=len(texts))
    n_tokens = np.bincount(tokens.index, minlength=len(texts))
    knows_enough = n_known >= _MIN_KNOWN_SHARE * n_tokens
    scales = np.where(knows_enough, 1 / np.maximum(n_known, 1), 0)
    return np.asarray(totals * scales[:, None])


def _count_dialect_tokens(
    token_likelihoods: Array, text_of_token: Array, position_in_text: Array, n_texts: int
) -> Array:
    """Return how many of each text's tokens are expected to come from each dialect.

    The method is CVB0 (collapsed variational Bayes) with α = 1. Each token has a *belief*, which
    is a probability for each dialect. A pass sets it in proportion to the token's likelihood,
    times α plus the summed beliefs of the text's other tokens.

    The three arrays have an entry for each token of all texts: its p(word | dialect) for each
    dialect, the number of its text, and its position in that text.
    """
    # The first pass goes by the likelihoods alone.
    first_beliefs = token_likelihoods / token_likelihoods.sum(axis=1, keepdims=True)
    totals = np.zeros((n_texts, token_likelihoods.shape[1]))
    np.add.at(totals, text_of_token, first_beliefs)

    # Within a text the updates are sequential, so all texts advance one position at a time.
    positions = []
    for position in range(position_in_text.max(initial=-1) + 1):
        tokens = np.flatnonzero(position_in_text == position)
        positions.append((text_of_token[tokens], token_likelihoods[tokens], first_beliefs[tokens]))

    for _ in range(_PASSES - 1):
        for text_numbers, likelihoods, beliefs in positions:
            other_tokens = totals[text_numbers] - beliefs
            weights = likelihoods * (other_tokens + 1)
            beliefs[:] = weights / weights.sum(axis=1, keepdims=True)
            totals[text_numbers] = other_tokens + beliefs
    return totals
