"""Digits on a coloured background that gives the digit away, but only in training."""

import gzip
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from sklearn.datasets import load_digits

import erasebench
from erasebench_plugins.datasets.loading.records import RecordDataset, Records, combined
from erasebench_plugins.types import Array, Count

Agreement = Annotated[float, Field(ge=0, le=1)]
COLOURS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "yellow": (1, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
    "orange": (1, 0.5, 0),
    "violet": (0.5, 0, 1),
    "teal": (0, 0.5, 0.5),
    "grey": (0.5, 0.5, 0.5),
}
_MNIST = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}


class ColoredDigits(RecordDataset):
    """scikit-learn's 8 × 8 digits, white on one of ten colours. The digit is the task.

    In training, the colour is the digit's own with probability `agreement`, and otherwise one of
    the other nine. In holdout and test, it is at chance.
    """

    name = "colored-digits"
    concepts: ClassVar = {"colour": "categorical"}
    classes_share_axes = False  # Ink shows only in the channels that a background lacks.
    source = "scikit-learn's copy of UCI's Optical Recognition of Handwritten Digits"
    licence = "CC BY 4.0"
    citation = (
        "E. Alpaydin, C. Kaynak 1998. Optical Recognition of Handwritten Digits. UCI Machine "
        "Learning Repository."
    )

    files: ClassVar[tuple[erasebench.DataFile, ...]] = ()

    def __init__(
        self, rows: Count | None = None, embeddings: str | None = None, agreement: Agreement = 0.8
    ):
        super().__init__(rows, embeddings)
        self.agreement = agreement

    def _digits(self) -> tuple[Array, Array, Array, str]:
        """Ink from 0 to 1, digits, splits and a checksum."""
        digits = load_digits()
        places = np.random.RandomState(0).permutation(len(digits.target)) % 4
        splits = np.array(["train", "train", "holdout", "test"])[places]
        return digits.images / 16, digits.target, splits, "load_digits"

    def _read(self) -> Records:
        ink, digits, splits, checksum = self._digits()
        rng = np.random.RandomState(1)
        luck, others = rng.uniform(size=len(digits)), rng.randint(1, 10, size=len(digits))
        agrees = luck < np.where(splits == "train", self.agreement, 0.1)
        colours = np.where(agrees, digits, (digits + others) % 10)
        ink = ink.reshape(len(ink), -1, 1).astype(np.float32)
        backgrounds = np.array(list(COLOURS.values()), dtype=np.float32)[colours, None]
        return Records(
            (ink + (1 - ink) * backgrounds).reshape(len(ink), -1),
            erasebench.Concept(np.array(list(COLOURS))[colours]),
            checksum,
            task=erasebench.Concept(digits),
            splits=splits,
        )


class ColoredMNIST(ColoredDigits):
    """MNIST, white on one of ten colours, scaled to `side` × `side`. The digit is the task.

    In training, the colour is the digit's own with probability `agreement`, and otherwise one of
    the other nine. In holdout (the last 10,000 training images) and test, it is at chance.
    """

    name = "colored-mnist"
    source = "https://yann.lecun.com/exdb/mnist/"
    licence = "CC BY-SA 3.0"
    citation = (
        "Yann LeCun, Corinna Cortes, Christopher J. C. Burges 1998. The MNIST Database of "
        "Handwritten Digits. yann.lecun.com/exdb/mnist."
    )
    files = tuple(
        erasebench.DataFile(
            path=f"mnist/{name}.gz",
            url=f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}.gz",
            sha256=checksum,
            megabytes=megabytes,
        )
        for (name, checksum), megabytes in zip(_MNIST.items(), (10, 0.1, 2, 0.1), strict=True)
    )

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        agreement: Agreement = 0.8,
        side: Annotated[int, Field(ge=1, le=28)] = 28,
    ):
        super().__init__(rows, embeddings, agreement)
        self.side = side

    def _digits(self) -> tuple[Array, Array, Array, str]:
        train, train_digits, test, test_digits = (read_idx(file.get()) for file in self.files)
        ink = torch.from_numpy(np.concatenate([train, test])) / 255
        sizes = [len(train) - len(test), len(test), len(test)]
        return (
            torch.nn.functional.adaptive_avg_pool2d(ink, self.side).numpy(),
            np.concatenate([train_digits, test_digits]).astype(int),
            np.repeat(["train", "holdout", "test"], sizes),
            combined(*_MNIST.values()),
        )


def read_idx(path: Path) -> Array:
    """Bytes after a header that gives the number of axes, and then the length of each."""
    raw = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(raw, dtype=">u4", count=raw[3], offset=4)
    return np.frombuffer(raw, dtype=np.uint8, offset=4 + shape.nbytes).reshape(shape)
