"""Read the user's own data from a file or a data frame whose columns are given by name.

The user gives columns their *roles*: the concept, the task (what downstream models predict), a text
to encode, the group (rows that stay in one split), the split, and the subgroups of `--by`. The
*recipe* records how the columns became vectors, so that a saved eraser can read other files alike.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, Kind
from erasebench.contracts.dataset import SPLITS, Data
from erasebench.contracts.model_file import Recipe
from erasebench.encoders.encoder import Encoder, encoder_with_model_defaults
from erasebench.errors import InputError
from erasebench.formats.batch import Batch
from erasebench.formats.columns.labels import read_labels
from erasebench.formats.columns.values import column_as_text
from erasebench.formats.names import normalise_text
from erasebench.formats.own.checks import note_unlabelled, require_classes, require_labels
from erasebench.formats.own.fitted_input import FittedInput
from erasebench.formats.own.label_file import labels_in_order_of, read_label_file
from erasebench.formats.own.user_data import UserData
from erasebench.formats.own.vectors import kept_by_name, read_options, read_vectors
from erasebench.limits import MOST_SUBGROUPS
from erasebench.log import log, warn
from erasebench.planning.data_source import Columns, DataSource

#: What users may write in a column of splits, and the split that it means. The validation rows'
#: stored name is "holdout".
SPLIT_NAMES = {
    **{name: name for name in SPLITS},
    "training": "train",
    "testing": "test",
    **dict.fromkeys(("val", "valid", "validation", "dev", "development"), "holdout"),
}
# Each key is an argument that has no effect unless the argument that it maps to is given too.
_GOES_WITH = {
    "kind": "concept",
    "task_kind": "task",
    "pooling": "encoder",
    "layer": "encoder",
    "prompt": "encoder",
    "batch_size": "encoder",
}
_SHOWN_CLASSES = 8


def read_table(
    source: DataSource,
    fitted: FittedInput | None = None,
    *,
    is_guided: bool = False,
    task_pairs_rows: bool = False,
) -> UserData:
    """Read the vectors and labels of a file or a data frame.

    Args:
        fitted: the features that a saved eraser needs, if they are not to be chosen anew.
        is_guided: a finder, a method that estimates the concept from few labels or none, will
            supply the concept. So rows without a label are kept.
        task_pairs_rows: the task says which rows belong together, and may hold any number of ids.
    """
    _require_consistent(source, is_guided=is_guided)
    columns = source.columns
    table = _Table(source, fitted)

    rows = np.arange(table.row_count)
    concepts = {}
    if columns.concept:
        title, concept = table.labels("concept", columns.concept, columns.kind)
        labelled_rows = require_labels(concept, title)
        if is_guided:
            log.info(
                f"{len(labelled_rows):,} of {len(rows):,} rows have {title}, which the eraser will "
                "not see."
            )
        else:
            note_unlabelled(concept, title)
            rows = np.flatnonzero(concept.known | concept.partly_known)
        concepts[title] = concept[rows]

    task = None
    if columns.task:
        title, all_tasks = table.labels("task", [columns.task], columns.task_kind)
        task = all_tasks[rows]
        if not task_pairs_rows:
            require_classes(task, title, fewest_rows=1)

    recipe = _make_recipe(source, table)
    encoder = None
    if columns.text:
        encoder = fitted.encoder if fitted and fitted.encoder else _make_encoder(source)
        batch, name = table.column(columns.text)
        X = encoder.texts(column_as_text(batch, name).take(rows).to_pylist())
        _record_encoder(recipe, name, encoder)
    else:
        X = table.X if len(rows) == len(table.X) else table.X[rows]
        recipe.dtype = "float64" if X.dtype == np.float64 else "float32"

    # A table may have only categories, which become features later. `Data` refuses a matrix with
    # no columns, so it gets one column of zeros, which is cut off again below.
    data = Data(
        X if X.shape[1] else np.zeros((len(X), 1)),
        concepts,
        encoder=encoder,
        task=task,
        groups=_read_groups(*table.column(columns.group))[rows] if columns.group else None,
        splits=_read_splits(*table.column(columns.split), rows) if columns.split else None,
    )
    data.X = data.X[:, : X.shape[1]]
    if columns.by:
        data.subgroups = subgroups(*table.column_or_feature(columns.by))[rows]

    return UserData(
        data=data,
        name=source.data.name if isinstance(source.data, Path) else "data",
        recipe=recipe,
        columns=columns,
        file_format=source.file_format,
        other_columns=table.other_columns,
        rows=rows,
    )


class _Table:
    """The columns of the user's data, together with those of a second file of labels."""

    def __init__(self, source: DataSource, fitted: FittedInput | None) -> None:
        columns = source.columns
        label_file = None
        if source.labels:
            options = read_options(source.file_format, columns.with_a_role).for_second_file()
            label_file = read_label_file(source.labels, options, columns.concept)
        label_names = label_file.names if label_file else []
        self._in_label_file = {normalise_text(name) for name in label_names}

        named = (*columns.with_a_role, *columns.left_out)
        required = [name for name in named if normalise_text(name) not in self._in_label_file]
        self._data = source.data
        self._options = read_options(source.file_format, required)
        if fitted:
            self._options = replace(fitted.options, wanted=(*fitted.options.wanted, *required))
        self.X, self.features, self.other_columns = read_vectors(
            source.data,
            self._options,
            required=required,
            optional=self._in_label_file,
            columns=columns,
            fitted=fitted,
        )
        self.row_count = self.other_columns.n_rows
        self._label_file = None
        if label_file:
            self._label_file = labels_in_order_of(
                self.other_columns, label_file, columns.with_a_role
            )

    def column(self, name: str) -> tuple[Batch, str]:
        """Return the batch that has this column, and the column's name as its file spells it."""
        batch = self._batch_with(name)
        return batch, batch.find([name])[0]

    def column_or_feature(self, name: str) -> tuple[Batch, str]:
        """Return a batch with this column and the column's name there, even if it is a feature.

        The features are kept only as a matrix, so for a feature the file is read a second time.
        """
        batch = self._batch_with(name)
        if normalise_text(name) not in map(normalise_text, batch.names):
            # With a column of text there are no features, so every column is an "other" column.
            as_text = Columns(text=name)
            table = read_vectors(self._data, self._options, required=[name], columns=as_text)
            batch = table.other_columns
        return batch, batch.find([name])[0]

    def labels(self, role: str, names: Sequence[str], kind: Kind | None) -> tuple[str, Concept]:
        """Read columns as labels and log their kind. `role` is "concept" or "task".

        Return a title that joins the columns' names, such as "sex & race", and the labels.
        """
        batch = self._batch_with(names[0])
        names = batch.find(names)
        labels = read_labels(batch, names, kind)
        title = " & ".join(names)
        note = f"The {role} {title} is {_describe(labels)}."
        if not kind:
            flag = "--kind" if role == "concept" else "--task-kind"
            note += f" {flag} overrides that."
        log.info(note)
        return title, labels

    def _batch_with(self, name: str) -> Batch:
        """Return the file of labels if it has this column, and otherwise the data's columns."""
        if self._label_file and normalise_text(name) in self._in_label_file:
            return self._label_file
        return self.other_columns


def _make_recipe(source: DataSource, table: _Table) -> Recipe:
    """Record how the table was read, so that `apply` reads another file in the same way."""
    columns = source.columns
    others = table.other_columns
    recipe = Recipe(
        features=table.features,
        others=others.names,
        concept=list(columns.concept),
        task=[columns.task] if columns.task else [],
        dropped=others.matching(columns.drop, may_miss=True),
        kept=kept_by_name(others, columns.keep, table.features),
        obsm=others.origin.obsm,
        obsm_columns=others.origin.obsm_columns,
    )
    if source.file_format.names and not others.origin.has_header:
        recipe.names = list(source.file_format.names)
    elif not others.origin.has_header:  # The columns are then named by their numbers.
        recipe.names = sorted([*table.features, *others.names], key=int)
    return recipe


def _make_encoder(source: DataSource) -> Encoder:
    """Return the encoder that the user chose for the column of texts."""
    chosen = source.text_encoding
    assert chosen.encoder is not None
    return encoder_with_model_defaults(
        chosen.encoder,
        pooling=chosen.pooling,
        layer=chosen.layer,
        prompt=chosen.prompt,
        batch_size=chosen.batch_size,
    )


def _record_encoder(recipe: Recipe, text_column: str, encoder: Encoder) -> None:
    """Write into the recipe that this encoder made the vectors from this column of texts."""
    recipe.features = [text_column]
    recipe.encoder = encoder.model
    recipe.pooling = encoder.pooling
    recipe.layer = encoder.layer
    recipe.prompt = encoder.prompt
    recipe.encoder_checksum = encoder.checksum


def _require_consistent(source: DataSource, *, is_guided: bool) -> None:
    """Refuse arguments that contradict each other, and warn of those that have no effect."""
    columns = source.columns
    if not (columns.concept or is_guided):
        raise InputError("Name the column to erase with --concept, or give --concept-terms.")
    given = source.as_arguments()
    for name, needed in _GOES_WITH.items():
        if name in given and needed not in given:
            warn(f"--{name.replace('_', '-')} has no effect without --{needed}.")
    if source.concept_terms and not columns.text:
        raise InputError("--concept-terms embeds its terms, so it needs --text and --encoder.")
    if bool(columns.text) != bool(source.text_encoding.encoder):
        raise InputError(
            "--text and --encoder go together, as in --text comment --encoder "
            "sentence-transformers/all-MiniLM-L6-v2."
        )
    named = (*columns.concept, columns.task, columns.text)
    names = [normalise_text(name) for name in named if name]
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise InputError(
            f"{repeated[0]!r} is named twice as concept, task or text. Give it one role."
        )


def _describe(labels: Concept) -> str:
    """Describe the labels' kind and values, as in "categorical: f (310), m (290)"."""
    if labels.kind == "vector":
        return f"a vector of {len(labels.dimensions)}"
    known = labels.values[labels.known]
    if labels.kind == "continuous":
        return f"continuous, with {len(np.unique(known)):,} different values"
    counts = np.bincount(known, minlength=len(labels.classes))
    classes = [f"{name} ({count:,})" for name, count in zip(labels.classes, counts, strict=True)]
    description = ", ".join(classes[:_SHOWN_CLASSES]) or "no class"
    if len(classes) > _SHOWN_CLASSES:
        description += f" and {len(classes) - _SHOWN_CLASSES:,} more"
    return f"categorical: {description}"


def _read_groups(batch: Batch, name: str) -> Array:
    """Return each row's group, as text. A row with an empty field is a group by itself."""
    values = column_as_text(batch, name).to_pylist()
    # Values are stripped, so no real group's name starts with a space.
    return np.array([value or f" {row}" for row, value in enumerate(values)])


def subgroups(batch: Batch, name: str) -> Array:
    """Return each row's subgroup for --by, as text.

    Spellings are merged as for a concept. The rows with an empty field are a subgroup too.
    """
    count = len({normalise_text(value) for value in column_as_text(batch, name).to_pylist()})
    if count > MOST_SUBGROUPS:
        raise InputError(
            f"--by {name} has {count:,} different values, and the limit is {MOST_SUBGROUPS}. Give "
            "a column of fewer, such as ranges in place of numbers."
        )
    labels = read_labels(batch, [name], "categorical")
    # A missing label has the code -1, and so gets the last name.
    return np.array([*map(str, labels.classes), "(empty)"])[labels.values]


def _read_splits(batch: Batch, name: str, rows: Array) -> Array:
    """Return the split of each of these rows, and refuse a value that names no split."""
    values = column_as_text(batch, name).take(rows).to_pylist()
    for row, value in zip(rows, values, strict=True):
        if value.lower() not in SPLIT_NAMES:
            raise InputError(
                f"{batch.where(row, name)}: {value!r} is no split. Write train, test, or "
                "validation (also val, dev or holdout)."
            )
    return np.array([SPLIT_NAMES[value.lower()] for value in values])
