"""The results beside this file know it by its bytes, so it must not be edited."""

import zlib

import numpy as np
import pandas as pd

import erasebench


class Words:
    checksum = "words"

    def texts(self, texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.default_rng(seed).integers(-9, 9, 6) for seed in seeds], float)


class Groups(erasebench.Dataset):
    name = "groups"
    concepts = {"identity": "vector"}  # noqa: RUF012

    def load(self):
        X = np.random.default_rng(0).integers(-99, 99, (240, 6)) / 32
        flags = pd.DataFrame({"gender/female": X[:, 0] > 0, "gender/male": X[:, 1] > 0})
        identity = erasebench.Concept(flags.astype(float), "vector")
        return erasebench.Data(X, {"identity": identity}, encoder=Words())


class Drop(erasebench.Eraser):
    name = "drop via slicing"
    concept_kinds = ("vector",)

    def __init__(self, count: int = 2):
        self.count = count

    def fit(self, X, y=None, *, concept):
        return self

    def transform(self, X):
        return X[:, self.count :]


@erasebench.hookimpl
def erasebench_datasets():
    return [Groups]


@erasebench.hookimpl
def erasebench_erasers():
    return [Drop]
