"""Digits on a coloured background that gives the digit away, but only in the train rows."""

import gzip
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
import torch
from pydantic import Field
from sklearn.datasets import load_digits

import erasebench
from erasebench_plugins.datasets.loading.records import (
    SPLIT_NAMES,
    RecordDataset,
    Records,
)
from erasebench_plugins.types import Array, Count

#: The probability that a train image has its digit's own colour.
Agreement = Annotated[float, Field(ge=0, le=1)]
#: The digits 0 to 9 own these colours, in this order. The values are red, green and blue.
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
_MNIST_CHECKSUMS = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}


class DigitImages(NamedTuple):
    """Images of handwritten digits, before they are coloured."""

    #: Images × height × width, from 0 for the background to 1 for full ink.
    ink: Array
    digits: Array
    #: "train", "holdout" (which means validation) or "test", for each image.
    splits: Array
    #: The images as they are published: in whole numbers, and not scaled down.
    originals: Array


class ColoredDigits(RecordDataset):
    """scikit-learn's 8 × 8 digits, white on one of ten colours. The digit is the task.

    In the train rows, each digit usually has a colour of its own. In the validation and test rows,
    the colour is at chance.

    A train row has its digit's colour with probability `agreement`, and otherwise one of the other
    nine.
    """

    name = "colored-digits"
    modality = "images"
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

    def _read_images(self) -> DigitImages:
        """Return scikit-learn's digits, split at random into a half and two quarters."""
        dataset = load_digits()
        quarters = np.random.RandomState(0).permutation(len(dataset.target)) % 4
        # "holdout" marks the validation rows.
        splits = np.array(["train", "train", "holdout", "test"])[quarters]
        # The pixels run from 0 to 16.
        ink = dataset.images / 16
        return DigitImages(ink, dataset.target, splits, originals=dataset.images.astype(np.uint8))

    def _read_records(self) -> Records:
        """Give each image a background colour, and return its red, green and blue as a vector."""
        images = self._read_images()
        n_images = len(images.digits)
        n_colours = len(COLOURS)

        rng = np.random.RandomState(1)
        agreement = np.where(images.splits == "train", self.agreement, 1 / n_colours)
        has_own_colour = rng.uniform(size=n_images) < agreement
        other_colours = (images.digits + rng.randint(1, n_colours, size=n_images)) % n_colours
        colours = np.where(has_own_colour, images.digits, other_colours)

        # The axes are image, pixel and colour channel.
        ink = images.ink.reshape(n_images, -1, 1).astype(np.float32)
        backgrounds = np.array(list(COLOURS.values()), dtype=np.float32)[colours, None]
        pixels = ink + (1 - ink) * backgrounds
        return Records(
            inputs=pixels.reshape(n_images, -1),
            originals=images.originals,
            concept=erasebench.Concept(np.array(list(COLOURS))[colours]),
            task=erasebench.Concept(images.digits),
            splits=images.splits,
        )


class ColoredMNIST(ColoredDigits):
    """MNIST's handwritten digits, white on one of ten colours. The digit is the task.

    In the train rows, each digit usually has a colour of its own. In the validation rows (the last
    10,000 of MNIST's training images) and the test rows, the colour is at chance.

    A train row has its digit's colour with probability `agreement`, and otherwise one of the other
    nine. The images are scaled to `side` × `side` pixels.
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
        for (name, checksum), megabytes in zip(
            _MNIST_CHECKSUMS.items(), (10, 0.1, 2, 0.1), strict=True
        )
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

    def _read_images(self) -> DigitImages:
        """Return MNIST, scaled down to `side`, with as many validation rows as test rows."""
        train, train_digits, test, test_digits = (read_idx(file.get()) for file in self.files)
        images = np.concatenate([train, test])
        ink = torch.from_numpy(images) / 255
        split_sizes = [len(train) - len(test), len(test), len(test)]
        return DigitImages(
            ink=torch.nn.functional.adaptive_avg_pool2d(ink, self.side).numpy(),
            digits=np.concatenate([train_digits, test_digits]).astype(int),
            splits=np.repeat(SPLIT_NAMES, split_sizes),
            originals=images,
        )


def read_idx(path: Path) -> Array:
    """Return the array of bytes in a gzipped IDX file, which is MNIST's format.

    The file's fourth byte is the number of axes. Their lengths follow, and then the data.
    """
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, dtype=">u4", count=content[3], offset=4)
    return np.frombuffer(content, dtype=np.uint8, offset=4 + shape.nbytes).reshape(shape)
