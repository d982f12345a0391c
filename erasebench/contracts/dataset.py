"""The base class of datasets, and the data that a dataset loads."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from erasebench.arrays import Array, as_matrix, read_only
from erasebench.contracts.concept import Concept, as_concept
from erasebench.downloads.data_file import DataFile
from erasebench.errors import InputError, unknown_name

if TYPE_CHECKING:
    from erasebench.encoders.encoder import Encoder

#: The values of `Data.splits`. "holdout" marks the validation rows.
SPLITS = ("train", "holdout", "test")


class Vocabulary:
    """Vectors of words in the space of a dataset, for metrics that look words up."""

    def __init__(self, words: Sequence[str], vectors: Any) -> None:
        self.words = tuple(words)
        self.vectors = read_only(as_matrix(vectors, "The vocabulary"))
        if len(self.words) != len(self.vectors):
            raise InputError(f"There are {len(words)} words, but {len(self.vectors)} vectors.")
        self._row_of_word = dict(zip(self.words, range(len(self.words)), strict=True))

    def __contains__(self, word: str) -> bool:
        return word in self._row_of_word

    def lookup(self, words: Sequence[str]) -> Array:
        """Return the vector of each word. A word that is not in the vocabulary is a `KeyError`."""
        return self.vectors[[self._row_of_word[word] for word in words]]


class Data:
    """The vectors and labels that a dataset loads.

    Args:
        X: one vector per row.
        concepts: each concept by name, as a `Concept` or plain labels. Labels may be missing.
        task: the labels of a downstream task.
        ids: a name for each row.
        groups: a value for each row. Rows with the same value stay in one split.
        splits: "train", "holdout" (validation) or "test" for each row, if the publisher fixes
            them. If there are no validation rows, a third of the train rows become those.
        vocabulary: further word vectors in the same space.
        checksum: identifies the raw data and encoder on any machine. The default is a hash of the
            arrays, which is too strict if their last digits depend on the hardware.
        notes: what a reader of the dataset's table must know, such as that the data is a sample.
        published: a paper's numbers for this data, as {eraser: {metric: value}}. Tables show them
            as the paper's; say in `notes` which paper that is.
        encoder: the model that made `X` from texts. Finders, the methods that estimate a concept
            from few labels or none, embed their search terms with it.
        test_sets: further data in the same space, by name. Finders are scored on every row.
        probed_classes: if a paper's probe, the classifier with which it measures erasure, tells
            only some classes apart, those classes. Erasers and the audit still use all classes.
        whole_groups: if True, a cap on rows keeps or leaves out each group as a whole.
        twins: a value for each row. Rows with the same value are versions of one item, which differ
            only in the concept. A row with no other version has a value of its own. Versions must
            be in one group, and if there are no `groups`, these values become them.
        behaviour: if `X` holds a model's states, a function `behaviour(edit, held_out=False)`. It
            runs the model with `edit` applied to those states, or untouched if `edit` is None, and
            returns what metrics need. With `held_out`, as in tuning, it must use other items.
            Workers get a copy, so the function must be picklable. The columns of hidden states
            share one unit, so they are never rescaled to similar ranges, as other data may be.
    """

    def __init__(
        self,
        X: Any,
        concepts: Mapping[str, Any],
        *,
        task: Any = None,
        ids: Any = None,
        groups: Any = None,
        splits: Any = None,
        vocabulary: Vocabulary | None = None,
        checksum: str | None = None,
        notes: Sequence[str] = (),
        published: Mapping[str, Mapping[str, float]] | None = None,
        encoder: "Encoder | None" = None,
        test_sets: "Mapping[str, Data] | None" = None,
        probed_classes: Sequence[Any] = (),
        whole_groups: bool = False,
        behaviour: Callable[..., Any] | None = None,
        twins: Any = None,
    ) -> None:
        if not isinstance(concepts, Mapping):
            raise InputError("Give the concepts by name, as in Data(X, {'gender': labels}).")
        self.X = read_only(as_matrix(X))
        self.concepts = {name: as_concept(labels) for name, labels in concepts.items()}
        self.task: Concept | None = None if task is None else as_concept(task)
        self.ids = _as_texts(ids)
        self.twins = _as_texts(twins)
        self.groups = self.twins if groups is None else _as_texts(groups)
        self.splits = _as_texts(splits)
        self.vocabulary = vocabulary
        self.behaviour = behaviour
        self.checksum = checksum
        self.notes = [notes] if isinstance(notes, str) else list(notes)
        self.published = published or {}
        self.encoder = encoder
        self.test_sets = dict(test_sets or {})
        self.probed_classes = tuple(probed_classes)
        self.whole_groups = whole_groups
        #: Each row's subgroup, which `--by` sets. An audit reports the leakage of each subgroup.
        self.subgroups: Array | None = None

        self._check_lengths()
        self._check_split_names()
        self._check_probed_classes()
        self._check_twins()
        if self.vocabulary and self.vocabulary.vectors.shape[1] != self.X.shape[1]:
            raise InputError("The vocabulary's vectors must be as wide as X.")

    def _check_lengths(self) -> None:
        """Raise `InputError` unless every column of labels has one value for each row of X."""
        columns = {
            "task": self.task,
            "ids": self.ids,
            "twins": self.twins,
            "groups": self.groups,
            "splits": self.splits,
        }
        for name, column in [*columns.items(), *self.concepts.items()]:
            if column is not None and len(column) != len(self.X):
                raise InputError(f"X has {len(self.X)} rows, but {name} has {len(column)}.")

    def _check_split_names(self) -> None:
        """Raise `InputError` if `splits` holds a value that is not in `SPLITS`."""
        if self.splits is None:
            return
        unknown_splits = set(self.splits.tolist()) - set(SPLITS)
        if unknown_splits:
            raise InputError(unknown_name("split", min(unknown_splits), SPLITS))

    def _check_probed_classes(self) -> None:
        """Raise `InputError` unless `probed_classes` is empty, or two or more known classes."""
        probed = set(self.probed_classes)
        if not probed:
            return
        classes = {name for concept in self.concepts.values() for name in concept.classes}
        if len(probed) < 2 or not probed <= classes:
            raise InputError(f"probed_classes must be two or more of {sorted(classes, key=str)}.")

    def _check_twins(self) -> None:
        """Raise `InputError` if two rows with the same value in `twins` are in different groups."""
        if self.twins is None or self.groups is None:
            return
        group_by_item: dict[str, str] = {}
        for item, group in zip(self.twins.tolist(), self.groups.tolist(), strict=True):
            if group_by_item.setdefault(item, group) != group:
                raise InputError(
                    f"The twins {item!r} are in different groups, so a split could part them. "
                    "Put them in one group."
                )


class Dataset:
    """A source of vectors and concepts. Constructor arguments are its parameters.

    Set `name`, `modality`, `concepts`, `source`, `licence` and `citation`, and write `load`.
    """

    name: ClassVar[str]
    #: Increase the revision when `load` gives other data. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    #: The kind of data that the rows are, such as "words", "sentences", "table", "images", "audio",
    #: "cells" or "synthetic". Any other name may be used. Each kind gets a ranking of its own, and
    #: the same weight in the overall score. Datasets that declare none form one kind together.
    modality: ClassVar[str] = ""
    #: The kind of each concept, by name. A suite, a list of datasets and erasers that run together,
    #: is for one kind of concept. It erases the first concept here that is of that kind.
    concepts: ClassVar[Mapping[str, str]]
    #: Where the data comes from. Datasets with one source may share rows, so the interval of a mean
    #: over them does not take them for independent evidence.
    source: ClassVar[str] = ""
    licence: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    #: Set it to False if each class varies along axes of its own, as images of different colours
    #: do. Rows then have no meaningful neighbours in other classes, so the metric `retention` does
    #: not expect such neighbours to be kept.
    classes_share_axes: ClassVar[bool] = True
    #: The raw files that `load` reads. The runner gets them first, and `data fetch` lists them. If
    #: you set `files`, even to (), a rerun does not call `load` while the files are unchanged.
    files: ClassVar[Sequence[DataFile]] = ()
    #: Models on the Hugging Face Hub, which `data fetch` gets together with `files`.
    hub_models: ClassVar[Sequence[str]] = ()

    def load(self) -> Data:
        """Return the same data on every call, or raise `Unavailable` to say how to get it."""
        raise NotImplementedError


def _as_texts(column: Any) -> Array | None:
    """Return an optional column of values as an array of strings."""
    if column is None:
        return None
    return np.asarray(column).astype(str)
