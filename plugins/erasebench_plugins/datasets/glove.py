"""Gender in GloVe word vectors."""

import hashlib
from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.datasets.labelling.gendered_words import gendered_words
from erasebench_plugins.datasets.loading.records import RecordDataset, Records
from erasebench_plugins.raw_files import damaged, open_member
from erasebench_plugins.types import Count

_FOLDER = "https://huggingface.co/stanfordnlp/glove/resolve/main"


class Glove(RecordDataset):
    """The most male and most female words in GloVe 42B (300-d), as in the KRaM paper.

    Labels are rule-derived, from a gender direction.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class.
        words: how many of the most frequent words to choose from.
    """

    name = "glove"
    concepts: ClassVar = {"gender": "categorical"}
    source = "https://nlp.stanford.edu/projects/glove/"
    licence = "PDDL 1.0"
    citation = "Pennington, Socher, Manning 2014. GloVe: Global Vectors for Word Representation."
    member = "glove.42B.300d.txt"
    width = 300
    files = (
        erasebench.DataFile(
            path="glove/glove.42B.300d.zip",
            url=f"{_FOLDER}/glove.42B.300d.zip",
            sha256="03d5d7fa28e58762ace4b85fb71fe86a345ef0b5ff39f5390c14869da0fc1970",
            megabytes=1878,
            alternatives=(f"glove/{member}", f"glove/{member}.gz"),
        ),
    )

    def __init__(
        self,
        per_class: Count = 7500,
        neutral: bool = False,
        words: Count = 150_000,
        embeddings: str | None = None,
    ):
        super().__init__(embeddings=embeddings)
        self.per_class = per_class
        self.neutral = neutral
        self.words = words

    def _read(self) -> Records:
        vocabulary, checksum = read_glove(self.files[0].get(), self.member, self.words, self.width)
        return gendered_words(vocabulary, self.per_class, neutral=self.neutral, checksum=checksum)


class Glove50d(Glove):
    """The most male and most female words in GloVe 6B (50-d).

    Labels are rule-derived, from a gender direction.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class.
        words: how many of the most frequent words to choose from.
    """

    name = "glove-50d"
    member = "glove.6B.50d.txt"
    width = 50
    files = (
        erasebench.DataFile(
            path="glove/glove.6B.zip",
            url=f"{_FOLDER}/glove.6B.zip",
            sha256="617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
            megabytes=862,
            alternatives=(f"glove/{member}", f"glove/{member}.gz"),
        ),
    )


def read_glove(
    path: Path, member: str, count: int, width: int
) -> tuple[erasebench.Vocabulary, str]:
    """The first `count` words, and a checksum of their lines that ignores how they were packed."""
    with open_member(path, member) as stream:
        # Split as bytes: some words hold characters that Unicode counts as spaces or line ends.
        lines = list(islice(filter(None, map(bytes.strip, stream)), count))
    if len(lines) < count:
        raise damaged(path, f"it has {len(lines):,} words, and {count:,} are needed")
    lines[0] = lines[0].removeprefix(b"\xef\xbb\xbf")
    checksum = hashlib.sha256(b"\n".join(lines)).hexdigest()
    words, _, numbers = zip(*(line.partition(b" ") for line in lines), strict=True)
    try:
        vectors = np.loadtxt(numbers, dtype=np.float32, comments=None, ndmin=2)
        if vectors.shape[1] != width:
            raise ValueError(f"its vectors have {vectors.shape[1]} numbers, not {width}")
        vocabulary = erasebench.Vocabulary([word.decode() for word in words], vectors)
    except ValueError as error:
        raise damaged(path, str(error).partition(";")[0].rstrip(".")) from None
    return vocabulary, checksum
