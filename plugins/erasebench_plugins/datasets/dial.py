"""Dialect in tweets, with sentiment as the task.

The dialects are African-American English (AAE) and Standard American English (SAE).
"""

from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.datasets.labelling.dialect import BalancedDataset
from erasebench_plugins.datasets.loading.embedding_file import read_arrays
from erasebench_plugins.datasets.loading.records import (
    Embeddings,
    Records,
    group_equal_texts,
)
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.types import Array

_DIALECTS = {0: "AAE", 1: "SAE"}
_NOTE = "Dialect is model-labelled, and sentiment comes from emoji."
_DEEPMOJI = "https://storage.googleapis.com/ai2i/nullspace/deepmoji"
#: Each name gives the sentiment and then the dialect, where "pos" is AAE and "neg" is SAE.
_DEEPMOJI_FILES = ("pos_pos", "pos_neg", "neg_pos", "neg_neg")


class Dial(BalancedDataset):
    """DIAL: tweets in African-American and Standard American English, and their sentiment.

    The dialect is the concept, and the sentiment the task. The train rows can be drawn so that the
    two go together.

    `skew` is the share of positive tweets among the African-American train rows, and of negative
    ones among the others.
    """

    name = "dial"
    modality = "sentences"
    concepts: ClassVar = {"dialect": "categorical"}
    source = "https://huggingface.co/datasets/LabHC/moji"
    licence = "see the dataset's card"
    citation = (
        "Su Lin Blodgett, Lisa Green, Brendan O'Connor 2016. Demographic Dialectal Variation in "
        "Social Media: A Case Study of African-American English. EMNLP.\n"
        "Yanai Elazar, Yoav Goldberg 2018. Adversarial Removal of Demographic Attributes from "
        "Text Data. arXiv:1808.06640."
    )
    files: ClassVar[tuple[erasebench.DataFile, ...]] = (
        erasebench.DataFile(
            path="dial/train.parquet",
            url="https://huggingface.co/api/datasets/LabHC/moji/parquet/default/train/0.parquet",
            sha256=None,
            megabytes=None,
            alternatives=("dial/train.csv",),
        ),
    )

    def _read_records(self) -> Records:
        """Return a record for each tweet. A tweet without a sentiment gets no dialect either."""
        table = read_table(self.files[0].get(), texts=["text"], numbers=["label", "sa"])
        texts = table["text"].to_numpy(dtype=object)
        # The publisher's column "sa" (sensitive attribute) is the dialect, and "label" is the
        # sentiment.
        dialects = table["sa"].map(_DIALECTS).where(table["label"].notna())
        return Records(
            inputs=texts,
            concept=erasebench.Concept(dialects),
            task=erasebench.Concept(table["label"]),
            groups=group_equal_texts(texts),
            notes=[_NOTE],
        )


class DialDeepMoji(Dial):
    """DIAL's tweets in two dialects, as the DeepMoji vectors that the INLP authors published.

    The dialect is the concept, and the sentiment the task. No encoder runs.
    """

    name = "dial-deepmoji"
    source = "https://github.com/shauli-ravfogel/nullspace_projection"
    licence = "see the source"
    hub_models: ClassVar = ()
    files = tuple(
        erasebench.DataFile(
            path=f"dial/{name}.npy", url=f"{_DEEPMOJI}/{name}.npy", sha256=None, megabytes=None
        )
        for name in _DEEPMOJI_FILES
    )

    def _read_records(self) -> Records:
        """Return the vectors of the four files, each labelled by the file that it comes from."""
        matrices = [
            read_arrays(file.get())["X"].astype(np.float32, copy=False) for file in self.files
        ]
        sizes = [len(matrix) for matrix in matrices]
        return Records(
            inputs=np.concatenate(matrices),
            concept=erasebench.Concept(np.repeat(["AAE", "SAE", "AAE", "SAE"], sizes)),
            task=erasebench.Concept(np.repeat([1, 1, 0, 0], sizes)),
            notes=[_NOTE],
        )

    def _embed(self, inputs: Array) -> Embeddings:
        """Return the inputs, which are vectors already, and refuse the parameter `encoder`."""
        if self.encoder is not None:
            raise erasebench.InputError("These are vectors already. For an encoder, use dial.")
        return Embeddings(inputs)
