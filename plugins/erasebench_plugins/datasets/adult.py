"""Sex or age in census records, with income as the task."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records

_FOLDER = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult"
_COLUMNS = (
    "age",
    "workclass",
    "fnlwgt",  # The sampling weight.
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
)
_YOUNGEST = 17
_OLDEST = 90


class Adult(RecordDataset):
    """Adult, a census table: sex is the concept, and an income above $50,000 the task.

    Numbers are z-scored and categories one-hot. The concept and the sampling weight are not
    among the features. The publisher's test file is the test split.
    """

    name = "adult"
    modality = "table"
    concepts: ClassVar = {"sex": "categorical"}
    source = "https://archive.ics.uci.edu/dataset/2/adult"
    licence = "CC BY 4.0"
    citation = "Barry Becker, Ronny Kohavi 1996. Adult. UCI Machine Learning Repository."
    files = (
        erasebench.DataFile(
            path="adult/adult.data",
            url=f"{_FOLDER}/adult.data",
            sha256="5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
            megabytes=4,
        ),
        erasebench.DataFile(
            path="adult/adult.test",
            url=f"{_FOLDER}/adult.test",
            sha256="a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
            megabytes=2,
        ),
    )

    def _concept_from_column(self, column: "pd.Series[int]") -> erasebench.Concept:
        """Return the column of sexes as a concept with two classes."""
        return erasebench.Concept(column)

    def _read_records(self) -> Records:
        """Return the people of both files as vectors, scaled by the train file's statistics."""
        # The test file starts with a line of remarks, which begins with "|".
        train, test = (
            pd.read_csv(file.get(), names=_COLUMNS, skipinitialspace=True, comment="|")
            for file in self.files
        )
        table = pd.concat([train, test], ignore_index=True).drop(columns="fnlwgt")
        [concept_name] = self.concepts  # The only key is also the name of the concept's column.
        concept = self._concept_from_column(table.pop(concept_name))
        has_high_income = table.pop("income").str.startswith(">")

        numbers = table.select_dtypes("number")
        scaled = StandardScaler().fit(numbers[: len(train)]).transform(numbers)
        one_hot = pd.get_dummies(table.drop(columns=numbers.columns))
        return Records(
            inputs=np.hstack([scaled, one_hot], dtype=np.float32),
            originals=np.hstack([numbers, one_hot], dtype=np.int64),
            concept=concept,
            task=erasebench.Concept(has_high_income),
            splits=np.repeat(["train", "test"], [len(train), len(test)]),
        )


class AdultAge(Adult):
    """Adult, a census table: age is the concept, and an income above $50,000 the task.

    Age is scaled so that 17 is 0 and 90 is 1.
    """

    name = "adult-age"
    concepts: ClassVar = {"age": "continuous"}

    def _concept_from_column(self, column: "pd.Series[int]") -> erasebench.Concept:
        """Return the column of ages as a continuous concept between 0 and 1."""
        return erasebench.Concept((column - _YOUNGEST) / (_OLDEST - _YOUNGEST), "continuous")
