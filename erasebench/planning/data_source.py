"""The request that says where the user's own data is, and what its columns mean.

A *finder* is a method that estimates a concept from few labels or none. A *suite* is the list of
erasers and metrics that are run on the data.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from erasebench.contracts.concept import Kind
from erasebench.encoders.settings import Pooling
from erasebench.text.entries import Entry

#: The name of a column. From Python, it may instead be an array or series with a label per row.
Labels: TypeAlias = Any


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """What the user says of a file's form. The reader finds out whatever is None or empty."""

    #: Whether the first line names the columns.
    header: bool | None = None
    #: The names of the columns of a file that has no header.
    names: tuple[str, ...] = ()
    separator: str | None = None
    encoding: str | None = None
    #: The decimal mark, "." or ",".
    decimal: str | None = None
    #: The sheet of an xlsx file.
    sheet: str | None = None
    #: The key of the vectors in an AnnData file.
    obsm: str | None = None


@dataclass(frozen=True, kw_only=True)
class TextEncoding:
    """How a column of texts becomes vectors."""

    #: A Hugging Face model or folder, or MODEL@URL for an endpoint.
    encoder: str | None = None
    #: How the vectors of a text's tokens become one vector.
    pooling: Pooling | None = None
    #: The layer from which the vectors are taken.
    layer: int | None = None
    #: The name of one of a sentence-transformers model's prompts.
    prompt: str | None = None
    #: The number of texts in each request to an endpoint.
    batch_size: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Columns:
    """The role of each column of the user's data."""

    #: What is to be erased. It may be a tuple of several columns' names.
    concept: Labels = None
    #: Whether the concept is categorical, continuous or a vector. None means "detect".
    kind: Kind | None = None
    #: What downstream models predict.
    task: Labels = None
    task_kind: Kind | None = None
    #: The column of texts that an encoder turns into vectors.
    text: str | None = None
    #: Rows with the same value stay in one split.
    group: Labels = None
    #: Whether each row is a train, validation or test row.
    split: Labels = None
    #: The subgroups within which leakage is also measured.
    by: Labels = None

    # The next four hold names, or patterns such as "note*".
    #: If any are given, only these columns are features.
    features: tuple[str, ...] = ()
    #: These columns are no features.
    ignore: tuple[str, ...] = ()
    #: These columns are no features, and are left out of the erased file too.
    drop: tuple[str, ...] = ()
    #: These columns are written to the erased file, even if they give the concept away.
    keep: tuple[str, ...] = ()
    #: Columns of categories become features of 0 and 1.
    encode_categories: bool = False

    @property
    def left_out(self) -> tuple[str, ...]:
        """The names and patterns of the columns that are ignored or dropped."""
        return *self.ignore, *self.drop

    @property
    def with_a_role(self) -> tuple[str, ...]:
        """The names of the concept's columns, and of the task, text, group and split.

        This is only for a table, where each of those fields holds names, and `concept` a tuple.
        """
        others = (self.task, self.text, self.group, self.split)
        return *self.concept, *(name for name in others if name)


@dataclass(frozen=True, kw_only=True, eq=False)
class DataSource:
    """The user's own data, and all that is needed to read it."""

    #: A file's path, a data frame, or a matrix of vectors.
    data: Any
    columns: Columns = Columns()
    file_format: FileFormat = FileFormat()
    text_encoding: TextEncoding = TextEncoding()
    #: A second file, which holds the concept and other labels.
    labels: Path | None = None
    #: What the erasure is for, such as "hide" or "match". It chooses the suite.
    goal: str | None = None
    #: An attribute such as "gender", or a file of terms, from which a finder makes the concept.
    concept_terms: str | None = None
    #: The finder whose estimates of the concept are erased in place of the labels.
    finder: Entry | None = None

    @property
    def files(self) -> list[Path]:
        """The files that are read, which a command must never write over."""
        return [path for path in (self.data, self.labels) if isinstance(path, Path)]

    def as_arguments(self) -> dict[str, object]:
        """Return what was given beside the data, by the name of its flag or Python argument."""
        arguments = {
            **vars(self.columns),
            "concept_terms": self.concept_terms,
            "labels": self.labels,
            **vars(self.text_encoding),
            **vars(self.file_format),
            "finder": self.finder.label if self.finder else None,
            "goal": self.goal,
        }
        if not self.columns.encode_categories:
            del arguments["encode_categories"]
        return {name: value for name, value in arguments.items() if not _is_absent(value)}


def _is_absent(value: object) -> bool:
    """Return whether a value is None or an empty tuple, without comparing an array to either."""
    return value is None or (isinstance(value, tuple) and not value)
