"""How every built-in dataset goes from its publisher's records to vectors."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

import erasebench
from erasebench_plugins.datasets.loading.embedding_file import read_embeddings
from erasebench_plugins.datasets.loading.published import published_numbers
from erasebench_plugins.types import Array, Count


@dataclass
class Records:
    """All records of a dataset, in the publisher's order."""

    #: What each becomes a vector from: a vector, a text or an image.
    inputs: Array
    concept: erasebench.Concept
    #: Identifies the raw data.
    checksum: str
    task: erasebench.Concept | None = None
    #: The default is each record's number, from 0.
    ids: Array | None = None
    groups: Array | None = None
    splits: Array | None = None
    vocabulary: erasebench.Vocabulary | None = None
    #: How many records the whole dataset has, if the file may be a sample of it.
    whole: int = 0
    notes: list[str] = field(default_factory=list)
    probed_classes: tuple[str, ...] = ()
    whole_groups: bool = False


class RecordDataset(erasebench.Dataset):
    """Subclasses write `_read`, and may override how rows are chosen and embedded."""

    revision = 2
    #: What made the vectors, once they are made.
    _encoder: erasebench.Encoder | None = None

    def __init__(self, rows: Count | None = None, embeddings: str | None = None):
        self.rows = rows
        self.embeddings = embeddings

    def _read(self) -> Records:
        raise NotImplementedError

    def _choose(self, records: Records, usable: Array) -> tuple[Array, Array]:
        """Return the usable records that become rows, and the split of each."""
        splits = reserve_test_rows(records) if records.splits is None else records.splits
        rows = draw(usable, self.rows)
        return rows, splits[rows]

    def _embed(self, inputs: Array) -> tuple[Array, str, list[str]]:
        """The vectors, what identifies the way they were made, and notes on it."""
        return inputs, "", []

    def load(self) -> erasebench.Data:
        records = self._read()
        count = len(records.inputs)
        ids = (np.arange(count) if records.ids is None else records.ids).astype(str)
        usable, notes = np.flatnonzero(records.concept.known), list(records.notes)
        if self.embeddings is None:
            rows, splits = self._choose(records, usable)
            X, origin, how = self._embed(records.inputs[rows])
        else:
            path = Path(self.embeddings).expanduser()
            vectors, places = read_embeddings(path, ids)
            covered = usable[places[usable] >= 0]
            how = [f"Vectors from {path.name}, for {len(covered):,} of {len(usable):,} records."]
            rows, splits = self._choose(records, covered)
            X = vectors[places[rows]]
            origin = hashlib.sha256(X.tobytes()).hexdigest()

        is_sample = count < records.whole
        if is_sample:
            notes.append(f"SAMPLE: the file has {count:,} records, of {records.whole:,} in all.")
        if self.rows is not None and len(rows) < len(usable):
            notes.append(f"SAMPLE: {len(rows):,} rows drawn from {len(usable):,}.")
        published, setting = ({}, []) if is_sample else published_numbers(self.name)
        return erasebench.Data(
            X,
            dict.fromkeys(self.concepts, records.concept[rows]),
            task=None if records.task is None else records.task[rows],
            ids=ids[rows],
            groups=None if records.groups is None else records.groups[rows],
            splits=splits,
            vocabulary=records.vocabulary if self.embeddings is None else None,
            checksum=combined(records.checksum, origin),
            notes=notes + how + setting,
            published=published,
            encoder=self._encoder if self.embeddings is None else None,
            probed_classes=records.probed_classes,
            whole_groups=records.whole_groups,
        )


class EncodedDataset(RecordDataset):
    """Records that are texts, or images."""

    default_encoder = "sentence-transformers/all-MiniLM-L6-v2"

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

    def _embed(self, inputs: Array) -> tuple[Array, str, list[str]]:
        encoder = erasebench.Encoder(self.encoder or self.default_encoder, self.pooling)
        items: list[Any] = inputs.tolist()
        X = encoder.texts(items) if isinstance(items[0], str) else encoder.images(items)
        self._encoder = encoder
        return X, encoder.checksum, [f"Encoder: {encoder}."]


def reserve_test_rows(records: Records) -> Array:
    """Mark one in every four records of each class, or one in every four groups, as "test".

    This comes before any sampling, so that a test row of a large sample is never a training row
    of a small one. Records that are added at the end do not move the earlier ones.
    """
    known = np.flatnonzero(records.concept.known)
    positions: Array
    if records.groups is not None:
        positions = pd.factorize(records.groups[known])[0]
    elif records.concept.kind == "categorical":
        classes = records.concept.values[known]
        positions = pd.Series(classes).groupby(classes).cumcount().to_numpy()
    else:
        positions = np.arange(len(known))
    blocks, places = np.divmod(positions, 4)
    # NumPy promises that this generator's stream never changes.
    chosen_places = np.random.RandomState(0).randint(4, size=len(known))
    is_test = np.zeros(len(records.inputs), bool)
    is_test[known] = places == chosen_places[blocks]
    return np.where(is_test, "test", "train")


def draw(rows: Array, count: int | None) -> Array:
    """At most `count` of the rows, in order, and the same ones every time."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def combined(*checksums: str) -> str:
    return hashlib.sha256(" ".join(checksums).encode()).hexdigest()


def text_groups(texts: Array) -> Array:
    """Equal texts have equal vectors, so they must stay in one split."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(text, len(numbers)) for text in texts])
