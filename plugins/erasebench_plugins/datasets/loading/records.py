"""The base classes that turn a publisher's records into a dataset's rows.

A *record* is one item of the publisher's files, such as a tweet with its labels. Loading has three
steps: read all records, choose those that become rows, and turn the chosen ones into vectors.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.checksums import checksum_of, checksum_of_rows
from erasebench_plugins.datasets.loading.embedding_file import read_embeddings
from erasebench_plugins.datasets.loading.published import published_numbers
from erasebench_plugins.types import Array, Count

#: The values of `Data.splits` for train, validation and test rows, in that order.
SPLIT_NAMES = ("train", "holdout", "test")
#: Where the publisher gives no splits, one record in so many is a test row.
_RECORDS_PER_TEST_ROW = 4


@dataclass
class Records:
    """All records of a dataset, in the publisher's order. Each array has an entry per record."""

    #: What the vectors are made from: texts, images, or numbers that are vectors already.
    inputs: Array
    #: A record whose concept is missing never becomes a row.
    concept: erasebench.Concept
    #: What the publisher gives for each record, if `inputs` were computed from that in floating
    #: point. Rounding differs between machines, so these identify the rows in place of `inputs`.
    originals: Array | None = None
    #: What should still be predictable after erasure, such as a profession.
    task: erasebench.Concept | None = None
    #: A unique name for each record. The default is its number, from 0.
    ids: Array | None = None
    #: Records with the same value stay in one split.
    groups: Array | None = None
    #: One of `SPLIT_NAMES` for each record, if the dataset fixes its splits.
    splits: Array | None = None
    #: Further word vectors in the same space, for metrics that look words up.
    vocabulary: erasebench.Vocabulary | None = None
    #: How many records the whole dataset has, or 0 if unknown. A file with fewer is noted as a
    #: sample.
    full_size: int = 0
    #: Sentences that are printed with the dataset's results.
    notes: list[str] = field(default_factory=list)
    #: The classes that the metric probe-accuracy tells apart, if not all.
    probed_classes: tuple[str, ...] = ()
    #: Whether a cap on rows must keep or leave out each group as a whole.
    whole_groups: bool = False
    #: Records with the same value are versions of one item, which differ only in the concept.
    twins: Array | None = None


class ChosenRows(NamedTuple):
    """The numbers of the records that become rows, and the split of each of them."""

    record_numbers: Array
    splits: Array


class Embeddings(NamedTuple):
    """The vectors of the chosen records, and how they were made."""

    X: Array
    #: Identifies what made the vectors. It is empty if the records were vectors already.
    checksum: str = ""
    #: Sentences that are printed with the dataset's results.
    notes: Sequence[str] = ()
    #: The encoder with which finders can embed further texts in the same space.
    encoder: erasebench.Encoder | None = None


class RecordDataset(erasebench.Dataset):
    """A dataset that is made from records. Subclasses write `_read_records`.

    They may also override `_choose_rows` and `_embed`. The parameter `rows` is the most records to
    keep, and `embeddings` is the path of a file of ready-made vectors, which replace `_embed`.
    """

    revision = 2

    def __init__(self, rows: Count | None = None, embeddings: str | None = None):
        self.rows = rows
        self.embeddings = embeddings

    def _read_records(self) -> Records:
        """Return all records of the publisher's files."""
        raise NotImplementedError

    def _choose_rows(self, records: Records, candidates: Array) -> ChosenRows:
        """Return a fixed sample of at most `self.rows` of the candidates, which are record numbers.

        If the publisher gives no splits, a quarter of the records are test rows.
        """
        splits = reserve_test_rows(records) if records.splits is None else records.splits
        shuffled = np.random.default_rng(0).permutation(candidates)
        record_numbers = np.sort(shuffled[: self.rows])
        return ChosenRows(record_numbers, splits[record_numbers])

    def _embed(self, inputs: Array) -> Embeddings:
        """Turn the chosen records' inputs into vectors. By default, they are vectors already."""
        return Embeddings(inputs)

    def load(self) -> erasebench.Data:
        """Read the records, choose the rows among them, and return those rows as vectors."""
        records = self._read_records()
        n_records = len(records.inputs)
        ids = (np.arange(n_records) if records.ids is None else records.ids).astype(str)
        labelled = np.flatnonzero(records.concept.known)
        if self.embeddings is None:
            chosen = self._choose_rows(records, labelled)
            embeddings = self._embed(records.inputs[chosen.record_numbers])
            vocabulary = records.vocabulary
        else:
            path = Path(self.embeddings).expanduser()
            chosen, embeddings = self._choose_rows_with_vectors(path, records, ids, labelled)
            vocabulary = None  # The dataset's word vectors are not in the space of the user's.
        rows = chosen.record_numbers

        notes = list(records.notes)
        file_is_sample = n_records < records.full_size
        if file_is_sample:
            notes.append(
                f"SAMPLE: the file has {n_records:,} records, of {records.full_size:,} in all."
            )
        if self.rows is not None and len(rows) < len(labelled):
            notes.append(f"SAMPLE: {len(rows):,} rows drawn from {len(labelled):,}.")
        notes += embeddings.notes

        # A paper's results are shown beside ours only if the file is the whole dataset.
        published: dict[str, dict[str, float]] = {}
        if not file_is_sample:
            published, paper_notes = published_numbers(self.name)
            notes += paper_notes

        data = erasebench.Data(
            embeddings.X,
            # Such a dataset declares exactly one concept.
            dict.fromkeys(self.concepts, records.concept[rows]),
            task=None if records.task is None else records.task[rows],
            ids=ids[rows],
            groups=None if records.groups is None else records.groups[rows],
            splits=chosen.splits,
            vocabulary=vocabulary,
            notes=notes,
            published=published,
            encoder=embeddings.encoder,
            probed_classes=records.probed_classes,
            whole_groups=records.whole_groups,
            twins=None if records.twins is None else records.twins[rows],
        )
        originals = records.inputs if records.originals is None else records.originals
        data.checksum = checksum_of_rows(originals[rows], data, made_by=embeddings.checksum)
        return data

    def _choose_rows_with_vectors(
        self, path: Path, records: Records, ids: Array, labelled: Array
    ) -> tuple[ChosenRows, Embeddings]:
        """Choose rows among the labelled records that have a vector in the user's file.

        `ids` names every record, and `labelled` holds the numbers of those that have a concept.
        """
        vectors, vector_indices = read_embeddings(path, ids)
        covered = labelled[vector_indices[labelled] >= 0]
        chosen = self._choose_rows(records, covered)
        X = vectors[vector_indices[chosen.record_numbers]]
        note = f"Vectors from {path.name}, for {len(covered):,} of {len(labelled):,} records."
        return chosen, Embeddings(X, checksum_of(X), [note])


class EncodedDataset(RecordDataset):
    """A dataset whose records are texts or images, which a pretrained encoder embeds."""

    #: The default encoder, which `data fetch` gets together with the files.
    hub_models: ClassVar[Sequence[str]] = ("sentence-transformers/all-MiniLM-L6-v2",)

    def __init__(
        self,
        rows: Count | None = None,
        embeddings: str | None = None,
        encoder: str | None = None,
        pooling: Literal["mean", "cls"] = "mean",
    ):
        super().__init__(rows, embeddings)
        self.encoder = encoder
        self.pooling = pooling

    def _embed(self, inputs: Array) -> Embeddings:
        """Run the encoder on the inputs, which are strings for texts and paths for images."""
        encoder = erasebench.Encoder(self.encoder or self.hub_models[0], self.pooling)
        items = inputs.tolist()
        X = encoder.texts(items) if isinstance(items[0], str) else encoder.images(items)
        return Embeddings(X, encoder.checksum, [f"Encoder: {encoder}."], encoder)


def reserve_test_rows(records: Records) -> Array:
    """Return "test" or "train" for each record, with one test row in every four labelled records.

    The records are counted within each class. If they have groups, one in every four groups is
    taken instead. This comes before any sampling, so that a test row of a large sample is never a
    train row of a small one. Records that are added at the end do not move the earlier ones.
    """
    labelled = np.flatnonzero(records.concept.known)
    positions: Array
    if records.groups is not None:
        positions, _ = pd.factorize(records.groups[labelled])
    elif records.concept.kind == "categorical":
        classes = records.concept.values[labelled]
        positions = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    else:
        positions = np.arange(len(labelled))

    # Positions form blocks of four, and one random offset in each block is the test row.
    blocks, offsets = np.divmod(positions, _RECORDS_PER_TEST_ROW)
    rng = np.random.RandomState(0)  # NumPy promises that this generator's stream never changes.
    test_offsets = rng.randint(_RECORDS_PER_TEST_ROW, size=len(labelled))
    is_test = np.zeros(len(records.inputs), bool)
    is_test[labelled] = offsets == test_offsets[blocks]
    return np.where(is_test, "test", "train")


def group_equal_texts(texts: Array) -> Array:
    """Return a group number for each text, which equal texts share.

    Equal texts have equal vectors, so they must stay in one split.
    """
    group_by_text: dict[str, int] = {}
    return np.array([group_by_text.setdefault(text, len(group_by_text)) for text in texts])


def group_texts_by_words(texts: Array) -> Array:
    """Return a group number for each text, which texts with the same words in order share.

    Case, spacing and punctuation are ignored, since they hardly change a text's vector.
    """
    words = [" ".join(re.findall(r"\w+", text.lower())) for text in texts]
    return group_equal_texts(np.array(words, object))
