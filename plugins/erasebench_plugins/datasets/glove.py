"""Gender in GloVe word vectors."""

import codecs
import re
from itertools import islice
from pathlib import Path
from typing import ClassVar

import numpy as np

import erasebench
from erasebench_plugins.datasets.labelling.gendered_words import Neutral, choose_gendered_words
from erasebench_plugins.datasets.loading.records import RecordDataset, Records
from erasebench_plugins.raw_files import damaged_file_error, open_member
from erasebench_plugins.types import Count

# Stanford's own zip files hold the same vectors in other bytes, and are accepted too.
_MIRROR = "https://huggingface.co/stanfordnlp/glove"
_FOLDER = f"{_MIRROR}/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d"
#: If a line's word seems to end in a space and a number, its vector is longer than expected.
_ENDS_IN_A_NUMBER = re.compile(r" -?[\d.]*\d(e-?\d+)?$")


class Glove(RecordDataset):
    """The most male and most female words in GloVe 42B (300-d), as in the KRaM paper.

    Labels are rule-derived, from a gender direction.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class. With `fit`, the paper's probe
            leaves that class out.
        words: how many of the most frequent words to choose from.
    """

    name = "glove"
    modality = "words"
    concepts: ClassVar = {"gender": "categorical"}
    source = "https://nlp.stanford.edu/projects/glove/"
    licence = "PDDL 1.0"
    citation = (
        "Jeffrey Pennington, Richard Socher, Christopher D. Manning 2014. "
        "GloVe: Global Vectors for Word Representation. EMNLP."
    )
    #: The name of the text file within the zip archive.
    member = "glove.42B.300d.txt"
    width = 300
    files = (
        erasebench.DataFile(
            path="glove/glove.42B.300d.zip",
            url=f"{_FOLDER}/glove.42B.300d.zip",
            sha256="357baac33090f645e71e253b3295ee1b767c98a0336e9a1d99c77e9e33b43c4a",
            also_sha256=("03d5d7fa28e58762ace4b85fb71fe86a345ef0b5ff39f5390c14869da0fc1970",),
            megabytes=1878,
            alternatives=(f"glove/{member}", f"glove/{member}.gz"),
        ),
    )

    def __init__(
        self,
        per_class: Count = 7500,
        neutral: Neutral = False,
        words: Count = 150_000,
        embeddings: str | None = None,
        rows: Count | None = None,
    ):
        super().__init__(rows, embeddings)
        self.per_class = per_class
        self.neutral = neutral
        self.words = words

    def _read_records(self) -> Records:
        """Return the gendered words among the file's most frequent, which come first."""
        vocabulary = read_glove(self.files[0].get(), self.member, self.words, self.width)
        return choose_gendered_words(vocabulary, self.per_class, neutral=self.neutral)


class Glove50d(Glove):
    """The most male and most female words in GloVe 6B (50-d).

    Labels are rule-derived, from a gender direction.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class. With `fit`, the paper's probe
            leaves that class out.
        words: how many of the most frequent words to choose from.
    """

    name = "glove-50d"
    member = "glove.6B.50d.txt"
    width = 50
    files = (
        erasebench.DataFile(
            path="glove/glove.6B.zip",
            url=f"{_FOLDER}/glove.6B.zip",
            sha256="6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
            also_sha256=("617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",),
            megabytes=862,
            alternatives=(f"glove/{member}", f"glove/{member}.gz"),
        ),
    )

    # This leaves out `rows` on purpose. A dataset's parameters identify its results, so with one
    # more, new results would not be ranked beside the stored ones.
    def __init__(
        self,
        per_class: Count = 7500,
        neutral: Neutral = False,
        words: Count = 150_000,
        embeddings: str | None = None,
    ):
        super().__init__(per_class, neutral, words, embeddings)


class Glove840BCased(Glove):
    """The most male, female and neutral words in Stanford's own file of GloVe 840B (300-d).

    Labels are rule-derived, from a gender direction. Unlike those of `glove-840b`, the words are in
    Stanford's order and may have capitals.

    Args:
        per_class: words in each class.
        neutral: add the most neutral words as a third class. With `fit`, the paper's probe
            leaves that class out.
        words: how many of the most frequent words to choose from.
    """

    name = "glove-840b-cased"
    member = "glove.840B.300d.txt"
    files = (
        erasebench.DataFile(
            path="glove/glove.840B.300d.zip",
            url=f"{_FOLDER}/glove.840B.300d.zip",
            sha256="f47355dd5b267bd10f08671e513790690233c76a9ffd73aa915d78f894a8912e",
            also_sha256=("c06db255e65095393609f19a4cfca20bf3a71e20cc53e892aafa490347e3849f",),
            megabytes=2177,
            alternatives=(f"glove/{member}", f"glove/{member}.gz"),
        ),
    )

    def __init__(
        self,
        per_class: Count = 7500,
        neutral: Neutral = "fit",
        words: Count = 150_000,
        embeddings: str | None = None,
        rows: Count | None = None,
    ):
        super().__init__(per_class, neutral, words, embeddings, rows)


def read_glove(
    path: Path, member: str, count: int, width: int, *, may_be_short: bool = False
) -> erasebench.Vocabulary:
    """Return the first `count` words of a GloVe file, with their vectors.

    Args:
        path: a text file, which may be gzipped, or a zip archive.
        member: the name of the text file within a zip archive.
        count: how many words to read.
        width: how many numbers each vector has.
        may_be_short: whether to accept a file with fewer than `count` words.
    """
    with open_member(path, member) as stream:
        # Split as bytes: some words hold characters that Unicode counts as spaces or line ends.
        stripped_lines = (line.strip() for line in stream)
        lines = list(islice((line for line in stripped_lines if line), count))
    min_lines = 1 if may_be_short else count
    if len(lines) < min_lines:
        raise damaged_file_error(path, f"it has {len(lines):,} words, and {count:,} are needed")
    lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)

    try:
        # Fields are counted from the right, since some words of 840B hold spaces, as ". . ." does.
        vectors = np.loadtxt(
            lines, np.float32, comments=None, delimiter=" ", usecols=range(-width, 0), ndmin=2
        )
        words = [_word_of_line(line, width) for line in lines]
        if any(_ENDS_IN_A_NUMBER.search(word) for word in words):
            raise ValueError(f"a vector has more than {width} numbers")
        return erasebench.Vocabulary(words, vectors)
    except ValueError as error:
        raise damaged_file_error(path, str(error).rstrip(".")) from None


def _word_of_line(line: bytes, width: int) -> str:
    """Return all that comes before the line's last `width` fields, which are its vector."""
    n_word_fields = line.count(b" ") + 1 - width
    *word_fields, _ = line.split(b" ", n_word_fields)
    return b" ".join(word_fields).decode()
