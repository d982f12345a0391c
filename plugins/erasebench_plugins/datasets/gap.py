"""The gender of a pronoun in passages of Wikipedia."""

import csv

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.labelling.identity_groups import IdentityDataset
from erasebench_plugins.datasets.loading.records import SPLIT_NAMES, Records

_REPO_COMMIT = "google-research-datasets/gap-coreference/83135f26025cdd705c04f77e940d0c9201116b80"
_CHECKSUMS = {
    "development": "b9a01434fcf58d8c2f9bc762480c27e58ce466cf1ffe8b09cfecbc7a20d2d634",
    "validation": "2d784f66b390404f554704b9aef6dcde8845e79dda9886b8391cf7e9a24fdb98",
    "test": "1c35e36d5b14f6313ec3f6cd67b275de282595dd59e59390e00cfff9897a6819",
}
_PRONOUNS = {"feminine": ("she", "her", "hers"), "masculine": ("he", "him", "his")}


class GAP(IdentityDataset):
    """GAP: passages, labelled with the gender of their one marked pronoun.

    The publisher's development, validation and test files are the train, validation and test rows.
    """

    name = "gap"
    modality = "sentences"
    source = "https://github.com/google-research-datasets/gap-coreference"
    licence = "Apache-2.0"
    citation = (
        "Kellie Webster, Marta Recasens, Vera Axelrod, Jason Baldridge 2018. Mind the GAP: A "
        "Balanced Corpus of Gendered Ambiguous Pronouns. arXiv:1810.05201."
    )
    files = tuple(
        erasebench.DataFile(
            path=f"gap/gap-{name}.tsv",
            url=f"https://raw.githubusercontent.com/{_REPO_COMMIT}/gap-{name}.tsv",
            sha256=checksum,
            megabytes=0.2 if name == "validation" else 1.1,
        )
        for name, checksum in _CHECKSUMS.items()
    )

    def _read_records(self) -> Records:
        """Return a record for each passage of the three files."""
        # Their checksums are fixed, so the files are as published, and need no further checks.
        tables = [pd.read_csv(file.get(), sep="\t", quoting=csv.QUOTE_NONE) for file in self.files]
        table = pd.concat(tables, ignore_index=True)
        pronouns = table["Pronoun"].str.lower()
        flags = pd.DataFrame({gender: pronouns.isin(words) for gender, words in _PRONOUNS.items()})
        return Records(
            inputs=table["Text"].to_numpy(dtype=object),
            concept=self._concept_from_flags(flags),
            ids=table["ID"].to_numpy(),
            splits=np.repeat(SPLIT_NAMES, [len(part) for part in tables]),
        )
