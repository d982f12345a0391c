"""Dialect in Davidson's tweets, model-labelled."""

import html
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.dialect import BalancedDataset
from erasebench_plugins.datasets.loading.records import Records, combined, text_groups
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.types import Array

_GITHUB = "https://raw.githubusercontent.com"
_TWEETS = "t-davidson/hate-speech-and-offensive-language/cb50f7e9eb855a99abc51423bf40df0e26d6fe30"
_MODEL = "slanglab/twitteraae/db4d6d126ca26b9bb9a70d7ce18bdd5833077523/model"
_AFRICAN_AMERICAN, _WHITE = 0, 3
_NEITHER = 2
# As in the model's vocabulary, punctuation is a token, and links, names and tags stay whole.
_TOKEN = r"https?://\S+|[@#]?\w[\w']*|[^\w\s@#]+"


class DialectTweets(BalancedDataset):
    """Tweets rated for offence, with a model-labelled dialect, balanced like DIAL.

    The task is whether raters found a tweet hateful or offensive. `skew` is the share of
    offensive tweets among the African-American-aligned training rows, and of inoffensive ones
    among the others.
    """

    name = "dialect-tweets"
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

    def _read(self) -> Records:
        tweets, words, counts = (file.get() for file in self.files)
        table = read_table(tweets, ["tweet"], ["class"])
        texts = table["tweet"].to_numpy(dtype=object)
        shares = dialect_shares(texts, *read_dialect_model(words, counts))
        dialect = np.full(len(texts), None)
        dialect[shares[:, _AFRICAN_AMERICAN] > 0.5] = "African-American-aligned"
        dialect[shares[:, _WHITE] > 0.5] = "White-aligned"
        return Records(
            texts,
            erasebench.Concept(dialect),
            combined(*(file.checksum() for file in self.files)),
            task=erasebench.Concept(table["class"] != _NEITHER),
            groups=text_groups(texts),
            notes=["Dialect is model-labelled, by the TwitterAAE model."],
        )


def read_dialect_model(words: Path, counts: Path) -> tuple[dict[str, int], Array]:
    """Each word's row, and p(word | dialect)."""
    lines = words.read_text(encoding="utf-8").rstrip("\n").split("\n")
    table = np.loadtxt(counts)
    rows = {line.rpartition("\t")[2].strip(): row for row, line in enumerate(lines)}
    return rows, (table + 1) / table.sum(axis=0)


def dialect_shares(texts: Array, rows: dict[str, int], likelihoods: Array) -> Array:
    """Each text's mixture of dialects by CVB0 (α = 1, 5 passes); 0 if too few words are known."""
    tokens = pd.Series(texts).map(html.unescape).str.lower().str.findall(_TOKEN).explode()
    known = tokens.map(rows).dropna()
    text_of, position = known.index.to_numpy(), known.groupby(level=0).cumcount().to_numpy()
    evidence = likelihoods[known.to_numpy(dtype=int)]
    beliefs = evidence / evidence.sum(axis=1, keepdims=True)
    totals = np.zeros((len(texts), likelihoods.shape[1]))
    np.add.at(totals, text_of, beliefs)
    # Within a text the updates are sequential, so all texts advance one position at a time.
    places = (np.flatnonzero(position == place) for place in range(position.max(initial=-1) + 1))
    steps = [(text_of[here], evidence[here], beliefs[here]) for here in places]
    for _ in range(4):  # The beliefs above were the first pass.
        for owners, likelihood, belief in steps:
            others = totals[owners] - belief
            updated = likelihood * (others + 1)
            belief[:] = updated / updated.sum(axis=1, keepdims=True)
            totals[owners] = others + belief
    found = np.bincount(text_of, minlength=len(texts))
    enough = found >= 0.2 * np.bincount(tokens.index, minlength=len(texts))
    return np.asarray(totals * (enough / np.maximum(found, 1))[:, None])
