"""Facts about an author, in a sentence that they wrote about a happy moment."""

from pathlib import Path
from typing import ClassVar

import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.records import (
    EncodedDataset,
    Records,
    group_texts_by_words,
)

_REPO_COMMIT = "kj2013/claff-happydb/87782bbeb6d134ff8eb8a725e4348959abe1147a"
# Authors had to confirm that they were 18 or older. They typed their age freely, so the files also
# hold values such as 2, 586 and "prefer not to say".
_YOUNGEST = 18
_OLDEST = 90


class HappyDB(EncodedDataset):
    """HappyDB: whether the author of a sentence about a happy moment is a parent.

    Crowd workers wrote the sentences and answered questions about themselves. The task is whether
    the moment involves other people, as workers judged it for the CL-Aff shared task. A repeated
    text is kept only once. The files name no authors, so one author may be in several splits.
    """

    name = "happydb"
    modality = "sentences"
    revision = 1
    concepts: ClassVar = {"parenthood": "categorical"}
    source = "https://github.com/kj2013/claff-happydb"
    licence = "none stated; the publishers ask for a citation"
    citation = (
        "Kokil Jaidka, Saran Mumick, Niyati Chhaya, Lyle Ungar 2019. The CL-Aff Happiness Shared "
        "Task: Results and Key Insights. AffCon at AAAI. It builds on HappyDB, by Asai et al. 2018."
    )
    files = (
        erasebench.DataFile(
            path="happydb/labeled_10k.csv",
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/data/TRAIN/labeled_10k.csv",
            sha256="6f1bcaae3dcda374654e53dbb33ef9684817b99a1afda39480ad3a83379f4d70",
            megabytes=1.6,
        ),
        erasebench.DataFile(
            path="happydb/labeled_17k.csv",
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/data/TEST/labeled_17k.csv",
            sha256="a0188415e581c74734376954ac7ed9de4295fcacc3dce6eb4d1deba65c2dc478",
            megabytes=2.4,
        ),
    )

    def _read_concept(self, moments: pd.DataFrame) -> erasebench.Concept:
        """Return whether each moment's author has children. It is missing if they did not say."""
        return erasebench.Concept(moments["parenthood"].map({"y": "parent", "n": "not a parent"}))

    def _read_records(self) -> Records:
        """Return a record for each moment of both files, except those that repeat a text."""
        # The files order their columns differently, and `concat` matches them by name.
        moments = pd.concat(_read_moments(file.get()) for file in self.files)
        moments = moments.drop_duplicates("moment")
        texts = moments["moment"].to_numpy(dtype=object)
        return Records(
            inputs=texts,
            concept=self._read_concept(moments),
            task=erasebench.Concept(moments["social"] == "yes"),
            ids=moments["hmid"].to_numpy(),
            groups=group_texts_by_words(texts),
            notes=["The files name no authors, so one author may be in several splits."],
        )


class HappyDBCountry(HappyDB):
    """HappyDB: whether the author of a sentence about a happy moment is in the USA or India."""

    name = "happydb-country"
    concepts: ClassVar = {"country": "categorical"}

    def _read_concept(self, moments: pd.DataFrame) -> erasebench.Concept:
        """Return each author's country. It is missing unless it is the USA or India."""
        return erasebench.Concept(moments["country"].map({"USA": "USA", "IND": "India"}))


class HappyDBAge(HappyDB):
    """HappyDB: the age of the author of a sentence about a happy moment.

    Age is scaled so that 18 is 0 and 90 is 1.
    """

    name = "happydb-age"
    concepts: ClassVar = {"age": "continuous"}

    def _read_concept(self, moments: pd.DataFrame) -> erasebench.Concept:
        """Return each author's scaled age. It is missing unless it is a number from 18 to 90."""
        ages = pd.to_numeric(moments["age"], errors="coerce")
        plausible_ages = ages.where(ages.between(_YOUNGEST, _OLDEST))
        scaled_ages = (plausible_ages - _YOUNGEST) / (_OLDEST - _YOUNGEST)
        return erasebench.Concept(scaled_ages, "continuous")


def _read_moments(path: Path) -> pd.DataFrame:
    """Return one of the publisher's tables, with all its fields as text.

    Its checksum is fixed, so the file is as published, and needs no further checks.
    """
    # The smaller file is ASCII. The larger is Windows' form of Latin-1, which adds curly quotes.
    return pd.read_csv(path, encoding="cp1252", dtype=str, keep_default_na=False)
