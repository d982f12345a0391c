"""Dialect in tweets, as two identity groups."""

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset
from erasebench_plugins.datasets.loading.records import Records, combined, text_groups
from erasebench_plugins.datasets.loading.tables import read_table

_SUBSETS = ("aa", "white")


class TwitterAAE(IdentityDataset):
    """TwitterAAE: African-American-aligned and White-aligned tweets. Dialect is model-labelled."""

    name = "twitteraae"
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

    def _read(self) -> Records:
        parts = [read_table(file.get(), ["tweet"], [])["tweet"] for file in self.files]
        texts = pd.concat(parts).to_numpy(dtype=object)
        return Records(
            texts,
            self._common(pd.get_dummies(np.repeat(_SUBSETS, [*map(len, parts)]))),
            combined(*(file.checksum() for file in self.files)),
            groups=text_groups(texts),
            notes=["Dialect is model-labelled, by the TwitterAAE model."],
        )
