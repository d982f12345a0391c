"""The dataset contract."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from erasebench.arrays import Array, as_matrix, read_only
from erasebench.contracts.concept import Concept, as_concept
from erasebench.downloads.data_file import DataFile
from erasebench.errors import InputError, unknown_name

if TYPE_CHECKING:
    from erasebench.encoders.encoder import Encoder

SPLITS = ("train", "holdout", "test")


class Vocabulary:
    """Vectors of words in the space of a dataset, for metrics that look words up."""

    def __init__(self, words: Sequence[str], vectors: Any) -> None:
        self.words = tuple(words)
        self.vectors = read_only(as_matrix(vectors, "The vocabulary"))
        if len(self.words) != len(self.vectors):
            raise InputError(f"There are {len(words)} words, but {len(self.vectors)} vectors.")
        self._rows = dict(zip(self.words, range(len(self.words)), strict=True))

    def __contains__(self, word: str) -> bool:
        return word in self._rows

    def lookup(self, words: Sequence[str]) -> Array:
        """The vectors of these words, which must all be known."""
        return self.vectors[[self._rows[word] for word in words]]


class Data:
    """What a dataset loads.

    Args:
        X: one vector per row.
        concepts: each concept by name, as a `Concept` or plain labels. Labels may be missing.
        task: the labels of a downstream task.
        ids: a name for each row.
        groups: rows with the same value stay in one split.
        splits: "train", "holdout" or "test" for each row, if the publisher fixes them. Where there
            are no holdout rows, a third of the training rows become those.
        vocabulary: further word vectors in the same space.
        checksum: identifies the raw data and encoder on any machine. The default is a hash of the
            arrays, which is too strict if their last digits depend on the hardware.
        notes: what a reader of its table must know, such as that the data is a sample.
        published: a paper's numbers for this data, as {eraser: {metric: value}}. Tables show them
            as the paper's; say in `notes` which paper that is.
        encoder: what made `X` from texts. Finders embed their terms with it.
        test_sets: further data in the same space, by name, on all of whose rows finders are scored.
        probed_classes: the classes that a paper's probe tells apart, if not all. Erasers fit on
            all classes, and the audit attacks all.
        behaviour: if `X` holds a model's states: `behaviour(edit, held_out=False)` runs the model
            with this function applied to those states, or with None untouched, and returns what
            metrics need. With `held_out`, as in tuning, it must use other items. Workers get a
            copy, so it must be picklable. Such columns share one unit, and are never evened.
        whole_groups: a cap on rows keeps or leaves out each group as a whole.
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
    ) -> None:
        if not isinstance(concepts, Mapping):
            raise InputError("Give the concepts by name, as in Data(X, {'gender': labels}).")
        self.X = read_only(as_matrix(X))
        self.concepts = {name: as_concept(labels) for name, labels in concepts.items()}
        self.task: Concept | None = None if task is None else as_concept(task)
        self.ids, self.groups, self.splits = (
            None if column is None else np.asarray(column).astype(str)
            for column in (ids, groups, splits)
        )
        self.vocabulary, self.behaviour = vocabulary, behaviour
        self.checksum = checksum
        self.notes = [notes] if isinstance(notes, str) else list(notes)
        self.published = published or {}
        self.encoder, self.test_sets = encoder, dict(test_sets or {})
        self.probed_classes, self.whole_groups = tuple(probed_classes), whole_groups
        #: An audit reports leakage for each of these. `--by` sets them.
        self.subgroups: Array | None = None
        self._check()

    def _check(self) -> None:
        columns = {"task": self.task, "ids": self.ids, "groups": self.groups, "splits": self.splits}
        for name, column in [*columns.items(), *self.concepts.items()]:
            if column is not None and len(column) != len(self.X):
                raise InputError(f"X has {len(self.X)} rows, but {name} has {len(column)}.")
        if self.splits is not None and (strays := set(self.splits.tolist()) - set(SPLITS)):
            raise InputError(unknown_name("split", min(strays), SPLITS))
        classes = {name for each in self.concepts.values() for name in each.classes}
        if (probed := set(self.probed_classes)) and (len(probed) < 2 or probed - classes):
            raise InputError(f"probed_classes must be two or more of {sorted(classes, key=str)}.")
        if self.vocabulary and self.vocabulary.vectors.shape[1] != self.X.shape[1]:
            raise InputError("The vocabulary's vectors must be as wide as X.")


class Dataset:
    """A source of vectors and concepts. Constructor arguments are its parameters.

    Set `name`, `concepts` and the provenance, and write `load`.
    """

    name: ClassVar[str]
    #: Raise it when it gives other data. Leaderboards keep revisions apart.
    revision: ClassVar[int] = 1
    #: The kind of each concept, by name. A suite erases the first one of its kind.
    concepts: ClassVar[Mapping[str, str]]
    source: ClassVar[str] = ""
    licence: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    #: Set it to False if each class varies along axes of its own, as images of different colours
    #: do. Rows then have no meaningful neighbours in other classes, and retention asks for none.
    classes_share_axes: ClassVar[bool] = True
    #: Raw files that `load` reads. The runner gets them first, and `data fetch` lists them. If
    #: you set it, even to (), a rerun does not call `load` while they are unchanged.
    files: ClassVar[Sequence[DataFile]] = ()
    #: Models that `data fetch` gets with those files.
    hub_models: ClassVar[Sequence[str]] = ()

    def load(self) -> Data:
        """Return the same data on every call, or raise `Unavailable` to say how to get it."""
        raise NotImplementedError
