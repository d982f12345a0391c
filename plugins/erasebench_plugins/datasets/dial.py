"""Dialect in tweets, with sentiment as the task."""

from pathlib import Path
from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.datasets.labelling.dialect import BalancedDataset
from erasebench_plugins.datasets.loading.embedding_file import read_arrays
from erasebench_plugins.datasets.loading.records import Records, combined, text_groups
from erasebench_plugins.datasets.loading.tables import read_table
from erasebench_plugins.types import Array

_DIALECTS = {0: "AAE", 1: "SAE"}
_NOTE = "Dialect is model-labelled, and sentiment comes from emoji."
_DEEPMOJI = "https://storage.googleapis.com/ai2i/nullspace/deepmoji"
# Sentiment, then dialect, where "pos" is AAE.
_CELLS = ("pos_pos", "pos_neg", "neg_pos", "neg_neg")


class Dial(BalancedDataset):
    """DIAL: tweets in African-American and Standard American English, and their sentiment.

    `skew` is the share of positive tweets among the AAE training rows, and of negative ones among
    the others.
    """

    name = "dial"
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

    def _read(self) -> Records:
        table = read_table(self.files[0].get(), ["text"], ["label", "sa"])
        texts = table["text"].to_numpy(dtype=object)
        return Records(
            texts,
            erasebench.Concept(table["sa"].map(_DIALECTS).where(table["label"].notna())),
            self.files[0].checksum(),
            task=erasebench.Concept(table["label"]),
            groups=text_groups(texts),
            notes=[_NOTE],
        )


class DialDeepMoji(Dial):
    """DIAL as the DeepMoji vectors that the INLP authors published. No encoder runs."""

    name = "dial-deepmoji"
    source = "https://github.com/shauli-ravfogel/nullspace_projection"
    licence = "see the source"
    files = tuple(
        erasebench.DataFile(
            path=f"dial/{cell}.npy", url=f"{_DEEPMOJI}/{cell}.npy", sha256=None, megabytes=None
        )
        for cell in _CELLS
    )

    def _read(self) -> Records:
        cells = [_vectors(file.get()) for file in self.files]
        sizes = [len(cell) for cell in cells]
        return Records(
            np.concatenate(cells),
            erasebench.Concept(np.repeat(["AAE", "SAE", "AAE", "SAE"], sizes)),
            combined(*(file.checksum() for file in self.files)),
            task=erasebench.Concept(np.repeat([1, 1, 0, 0], sizes)),
            notes=[_NOTE],
        )

    def _embed(self, inputs: Array) -> tuple[Array, str, list[str]]:
        if self.encoder is not None:
            raise erasebench.InputError("These are vectors already. For an encoder, use dial.")
        return inputs, "", []


def _vectors(path: Path) -> Array:
    return read_arrays(path)["X"].astype(np.float32, copy=False)
