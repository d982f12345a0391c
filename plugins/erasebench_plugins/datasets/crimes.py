"""A population share in records of US communities, with the crime rate as the task."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records

# The indices of three columns of the file, which has no header. The fold is the publisher's part
# for cross-validation, from 1 to 10.
_FOLD = 4
_RACEPCTBLACK = 7
_VIOLENT_CRIMES = 127
#: The columns before the fold only identify a community.
_NOT_FEATURES = [*range(_FOLD), _FOLD, _RACEPCTBLACK, _VIOLENT_CRIMES]


class Crimes(RecordDataset):
    """Communities and Crime: the African-American share of the population is the concept.

    The task is violent crimes per head. As in the KRaM paper, missing values become 0, the other
    121 features are z-scored, and fold 1 is the test split.
    """

    name = "crimes"
    modality = "table"
    concepts: ClassVar = {"racepctblack": "continuous"}
    source = "https://archive.ics.uci.edu/dataset/183/communities+and+crime"
    licence = "CC BY 4.0"
    citation = "Michael Redmond 2009. Communities and Crime. UCI Machine Learning Repository."
    files = (
        erasebench.DataFile(
            path="crimes/communities.data",
            url="https://archive.ics.uci.edu/ml/machine-learning-databases/communities/"
            "communities.data",
            sha256="09e0b5c07eae24c1efab19b2edee05e160e7f5743b6f31e31eec3d73624da2ea",
            megabytes=1.1,
        ),
    )

    def _read_records(self) -> Records:
        """Return the communities as vectors, scaled by the statistics of the train rows."""
        table = pd.read_csv(self.files[0].get(), header=None, na_values="?")
        is_test = table[_FOLD] == 1
        features = table.drop(columns=_NOT_FEATURES).fillna(0)
        return Records(
            inputs=StandardScaler().fit(features[~is_test]).transform(features).astype(np.float32),
            originals=features.to_numpy(np.float32),
            concept=erasebench.Concept(table[_RACEPCTBLACK], "continuous"),
            task=erasebench.Concept(table[_VIOLENT_CRIMES], "continuous"),
            splits=np.where(is_test, "test", "train"),
        )
