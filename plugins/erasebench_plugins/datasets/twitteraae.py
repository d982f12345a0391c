"""Dialect in tweets, as two identity groups."""

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset
from erasebench_plugins.datasets.loading.records import (
    Records,
    group_equal_texts,
)
from erasebench_plugins.datasets.loading.tables import read_table

_SUBSETS = ("aa", "white")


class TwitterAAE(IdentityDataset):
    """TwitterAAE: African-American-aligned and White-aligned tweets. Dialect is model-labelled."""

    name = "twitteraae"
    modality = "sentences"
    source = "https://huggingface.co/datasets/lighteval/TwitterAAE"
    licence = "see the dataset's card"
    citation = (
        "Su Lin Blodgett, Lisa Green, Brendan O'Connor 2016. Demographic Dialectal Variation in "
        "Social Media: A Case Study of African-American English. EMNLP."
    )
    files = tuple(
        erasebench.DataFile(
            path=f"twitteraae/{subset}.parquet",
            url="https://huggingface.co/api/datasets/lighteval/TwitterAAE/parquet/"
            f"{subset}/test/0.parquet",
            sha256=None,
            megabytes=None,
            alternatives=(f"twitteraae/{subset}.csv",),
        )
        for subset in _SUBSETS
    )

    def _read_records(self) -> Records:
        """Return the tweets of both files, each labelled by the file that it comes from."""
        columns = [
            read_table(file.get(), texts=["tweet"], numbers=[])["tweet"] for file in self.files
        ]
        texts = pd.concat(columns).to_numpy(dtype=object)
        subset_of_tweet = np.repeat(_SUBSETS, [len(column) for column in columns])
        return Records(
            inputs=texts,
            concept=self._concept_from_flags(pd.get_dummies(subset_of_tweet)),
            groups=group_equal_texts(texts),
            notes=["Dialect is model-labelled, by the TwitterAAE model."],
        )
