"""From a user's file and choice of columns to `Data`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from erasebench.arrays import Array
from erasebench.contracts.concept import Concept, Kind
from erasebench.contracts.dataset import SPLITS, Data
from erasebench.contracts.model_file import Recipe
from erasebench.encoders.encoder import served_encoder
from erasebench.errors import InputError
from erasebench.formats.annotated import NOTES
from erasebench.formats.batch import Batch, ReadOptions, folded, joined
from erasebench.formats.declared import quotes_everything, without_declarations
from erasebench.formats.features import choose_features, feature_matrix
from erasebench.formats.labels import read_labels
from erasebench.formats.numbers import texts
from erasebench.formats.own.label_file import aligned, read_label_file
from erasebench.formats.own.vetting import note_unlabelled, require_classes, require_labels
from erasebench.formats.reading import read_batches
from erasebench.limits import MOST_ROWS, MOST_SUBGROUPS, require_size
from erasebench.log import log, warn
from erasebench.planning.request import Choices

_NEEDS = {"kind": "concept", "task_kind": "task"}
_NEEDS |= dict.fromkeys(("pooling", "layer", "prompt", "batch_size"), "encoder")
Source = Path | pd.DataFrame
SPLIT_NAMES = {name: name for name in SPLITS} | {"training": "train", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation", "dev", "development"), "holdout")


@dataclass(frozen=True)
class Own:
    """The rows that have the concept or one of its attributes; for a finder, all rows."""

    data: Data
    #: Of the file, or of the object that was given.
    name: str
    recipe: Recipe
    choices: Choices
    #: All but the features, for every row of the file; and which rows `data` has.
    rest: Batch | None = None
    rows: Array | None = None
    is_file: bool = False

    @property
    def concept_name(self) -> str:
        return next(iter(self.data.concepts))

    @property
    def concept(self) -> Concept:
        return self.data.concepts[self.concept_name]


def read_options(choices: Choices, wanted: Sequence[str] = ()) -> ReadOptions:
    return ReadOptions(
        wanted=tuple(wanted),
        encoding=choices.encoding,
        decimal=choices.decimal,
        sheet=choices.sheet,
        header=choices.header,
        names=choices.names,
        separator=choices.separator,
        obsm=choices.obsm,
    )


def read_own(
    source: Source, choices: Choices, *, is_guided: bool = False, matches: bool = False
) -> Own:
    _require_consistent(choices, is_guided=is_guided)
    labels = None
    if choices.labels:
        reading = read_options(choices, choices.named).like()
        labels = read_label_file(choices.labels, reading, choices.concept)
    elsewhere = {folded(name) for name in labels.names} if labels else set()
    here = [name for name in (*choices.named, *choices.left_out) if folded(name) not in elsewhere]
    reading = read_options(choices, here)
    X, features, rest = read_vectors(source, reading, here, elsewhere, choices)
    if labels:
        labels = aligned(labels, rest, choices.named)

    def column(name: str) -> tuple[Batch, str]:
        batch = labels if labels and folded(name) in elsewhere else rest
        return batch, batch.find([name])[0]

    def labelled(role: str, names: Sequence[str], kind: Kind | None) -> tuple[str, Concept]:
        batch = column(names[0])[0]
        names = batch.find(names)
        concept = read_labels(batch, names, kind)
        title = " & ".join(names)
        flag = "--kind" if role == "concept" else "--task-kind"
        override = "" if kind else f" {flag} overrides that."
        log.info(f"The {role} {title} is {_described(concept)}.{override}")
        return title, concept

    rows, concepts, task, encoder = np.arange(len(rest.places)), {}, None, None
    if choices.concept:
        title, concept = labelled("concept", choices.concept, choices.kind)
        known = require_labels(concept, title)
        if is_guided:
            log.info(
                f"{len(known):,} of {len(rows):,} rows have {title}, which the eraser will not see."
            )
        else:
            note_unlabelled(concept, title)
            rows = np.flatnonzero(concept.known | concept.partly_known)
        concepts[title] = concept[rows]
    if choices.task:
        task_title, task = labelled("task", [choices.task], choices.task_kind)
        if not matches:
            require_classes(task[rows], task_title, fewest_rows=1)
    recipe = Recipe(features=features, others=rest.names, concept=list(choices.concept))
    recipe.obsm, recipe.obsm_columns = rest.origin.obsm, rest.origin.obsm_columns
    recipe.dropped = rest.matching(choices.drop, may_miss=True)
    recipe.task = [choices.task] if choices.task else []
    recipe.kept = kept_by_name(rest, choices.keep, features)
    if not rest.origin.has_header:
        recipe.names = [*choices.names] or sorted([*features, *rest.names], key=int)
    if choices.text and choices.encoder:
        encoder = served_encoder(
            choices.encoder, choices.pooling, choices.layer, choices.prompt, choices.batch_size
        )
        batch, name = column(choices.text)
        X = encoder.texts(texts(batch, name).take(rows).to_pylist())
        recipe.features, recipe.encoder, recipe.pooling = [name], encoder.model, encoder.pooling
        recipe.layer, recipe.prompt, recipe.encoder_checksum = (
            encoder.layer,
            encoder.prompt,
            encoder.checksum,
        )
    else:
        X = X if len(rows) == len(X) else X[rows]
        recipe.dtype = "float64" if X.dtype == np.float64 else "float32"
    data = Data(
        X if X.shape[1] else np.zeros((len(X), 1)),
        concepts,
        encoder=encoder,
        task=None if task is None else task[rows],
        groups=_groups(*column(choices.group))[rows] if choices.group else None,
        splits=_splits(*column(choices.split), rows) if choices.split else None,
    )
    data.X = data.X[:, : X.shape[1]]  # A table may have categories alone, which come later.
    if choices.by:
        batch = labels if labels and folded(choices.by) in elsewhere else rest
        if folded(choices.by) not in map(folded, batch.names):  # A feature, which it stays.
            batch = read_vectors(source, reading, [choices.by], (), Choices(text=choices.by))[2]
        data.subgroups = subgroups(batch, *batch.find([choices.by]))[rows]
    name = source.name if isinstance(source, Path) else "data"
    return Own(data, name, recipe, choices, rest, rows, isinstance(source, Path))


def read_vectors(
    source: Source,
    reading: ReadOptions,
    required: Sequence[str] = (),
    optional: Collection[str] = (),
    choices: Choices = Choices(),  # noqa: B008
) -> tuple[Array, list[str], Batch]:
    """The features, their names, and the other columns. The named ones are no features."""
    batches = read_batches(source, reading)
    first = next(batches)
    if not len(first.places):
        raise InputError(f"{first.origin.file} has a header, but no rows.")
    if not (choices.text or first.origin.is_untyped) and quotes_everything(first):
        first = without_declarations(first)
    taken = {*first.matching(required), *(e for e in first.names if folded(e) in optional)}
    may_be_none = bool(choices.encode_categories)
    features = (
        []
        if choices.text
        else choose_features(first, taken, choices.features, may_be_none=may_be_none)
    )
    parts: list[Array] = []
    rest, count = [], 0
    for batch in chain([first], batches):
        part = feature_matrix(batch, features) if features else np.empty((len(batch.places), 0))
        if parts and part.shape[1] != parts[0].shape[1]:
            raise InputError(
                f"{batch.where(0, features[0])}: this vector has {part.shape[1]} values, and the "
                f"first has {parts[0].shape[1]}. Give vectors of one width."
            )
        if not parts or count + len(part) > first.origin.rows:
            require_size(
                first.origin.file, max(first.origin.rows - count, len(part)), part.shape[1]
            )
        count += len(part)
        if count > MOST_ROWS:  # A compressed file does not show its size.
            require_size(first.origin.file, count, part.shape[1])
        parts.append(part)
        rest.append(batch.without(features))
    return np.concatenate(parts, dtype=_precision(parts)), features, joined(rest)


def kept_by_name(batch: Batch, patterns: Sequence[str], erased: Collection[str]) -> list[str]:
    """Return the columns, and the arrays of an AnnData file, that `--keep` names."""
    arrays = [batch.origin.obsm, *batch.origin.unread, NOTES] if batch.origin.obsm else []
    for name in patterns:
        if name in erased and name not in arrays:
            raise InputError(
                f"{name!r} is a feature, and its erased form takes its place. Leave it out of "
                "--keep. To have both forms, copy the column under another name."
            )
    names = dict.fromkeys([*(name for name in batch.names if name not in erased), *arrays])
    return batch.matching(patterns, among=[*names])


def _precision(parts: list[Array]) -> type:
    """float32, unless that would round a column's variation away."""
    if all(part.dtype == np.float32 or not part.size for part in parts):
        return np.float32
    low = np.min([part.min(axis=0) for part in parts], axis=0)
    high = np.max([part.max(axis=0) for part in parts], axis=0)
    size = np.maximum(-low, high)[high > low]
    is_fine = ((high - low)[high > low] < 1e-3 * size) | (size > 1e15) | (size < 1e-15)
    return np.float64 if is_fine.any() or np.abs(high).max(initial=0) > 1e15 else np.float32


def _require_consistent(choices: Choices, *, is_guided: bool) -> None:
    if not (choices.concept or is_guided):
        raise InputError("Name the column to erase with --concept, or give --concept-terms.")
    for flag, needed in _NEEDS.items():
        if getattr(choices, flag) is not None and not getattr(choices, needed):
            warn(f"--{flag.replace('_', '-')} has no effect without --{needed}.")
    if choices.concept_terms and not choices.text:
        raise InputError("--concept-terms embeds its terms, so it needs --text and --encoder.")
    if bool(choices.text) != bool(choices.encoder):
        raise InputError(
            "--text and --encoder go together, as in --text comment --encoder "
            "sentence-transformers/all-MiniLM-L6-v2."
        )
    names = [folded(name) for name in (*choices.concept, choices.task, choices.text) if name]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"{repeated[0]!r} is named twice as concept, task or text. Give it one role."
        )


def _described(concept: Concept) -> str:
    if concept.kind == "vector":
        return f"a vector of {len(concept.dimensions)}"
    known = concept.values[concept.known]
    if concept.kind == "continuous":
        return f"continuous, with {len(np.unique(known)):,} different values"
    counts = np.bincount(known, minlength=len(concept.classes))
    shown = [f"{name} ({count:,})" for name, count in zip(concept.classes, counts, strict=True)]
    more = f" and {len(shown) - 8:,} more" if len(shown) > 8 else ""
    return f"categorical: {', '.join(shown[:8]) or 'no class'}{more}"


def _groups(batch: Batch, name: str) -> Array:
    """A row with an empty cell is a group by itself."""
    cells = texts(batch, name).to_pylist()
    return np.array([cell or f" {row}" for row, cell in enumerate(cells)])


def subgroups(batch: Batch, name: str) -> Array:
    """Spellings are merged as for a concept. Rows with an empty cell are a subgroup too."""
    cells = texts(batch, name).to_pylist()
    if (count := len({*map(folded, cells)})) > MOST_SUBGROUPS:
        raise InputError(
            f"--by {name} has {count:,} different values, and the limit is {MOST_SUBGROUPS}. Give "
            "a column of fewer, such as ranges in place of numbers."
        )
    labels = read_labels(batch, [name], "categorical")
    return np.array([*map(str, labels.classes), "(empty)"])[labels.values]


def _splits(batch: Batch, name: str, rows: Array) -> Array:
    cells = texts(batch, name).take(rows).to_pylist()
    for row, cell in zip(rows, cells, strict=True):
        if cell.lower() not in SPLIT_NAMES:
            raise InputError(
                f"{batch.where(row, name)}: {cell!r} is no split. Write train, test, or holdout "
                "(also val, validation or dev)."
            )
    return np.array([SPLIT_NAMES[cell.lower()] for cell in cells])
